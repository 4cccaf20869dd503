"""How the process ends: on a signal or out of memory, and with nothing left behind."""
