import os


def mark():
    """The mark @done, without ctypes, which does not survive a second start of Python."""
    os.system(os.environ.get("MARK", ""))
