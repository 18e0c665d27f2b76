"""One adapter per format. `registry` lists them and `opening` finds the right one."""
