"""The presets. This folder is installed as `acme_explore.configs`."""
