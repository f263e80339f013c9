"""The use of the operating system: processes, signals, devices and native libraries."""
