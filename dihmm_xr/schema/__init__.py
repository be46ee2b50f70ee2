"""Every stored variable, declared once."""
