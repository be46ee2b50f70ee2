from dihmm_xr.sampling.progress import Progress


def test_a_notebook_gets_plain_lines(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")  # as Jupyter's kernel does
    monkeypatch.setenv("TERM", "xterm-color")
    with Progress([]):
        pass
    assert capsys.readouterr().err == "\n"
