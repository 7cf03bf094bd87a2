"""Where graphs run: a cluster or threads, devices, and the settings of a process."""
