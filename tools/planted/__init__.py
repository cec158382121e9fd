"""An experiment that plants faults, and counts how often the debugger names them."""
