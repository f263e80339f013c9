"""Access to the operating system: processes, signals, devices and native libraries."""
