"""Prior data as RLDS episodes. Importing this package makes its builders known to `tfds.load`."""

import importlib

import wrapt

# Waits for whoever imports TFDS, since most nodes, and `single` with a file as prior, never do.
wrapt.register_post_import_hook(
    lambda tfds: importlib.import_module(f"{__name__}.rlds.catalog"), "tensorflow_datasets"
)
