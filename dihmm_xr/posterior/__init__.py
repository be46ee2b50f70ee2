"""From draws to diagnostics, modes and states: labelled arrays in, labelled arrays out."""
