from spirvm.diagnostics import Error


class Refused(Error):
    """A command or an expression cannot be carried out. The session goes on."""
