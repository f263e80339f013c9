"""Prior data as RLDS episodes. Importing this package makes its builders known to `tfds.load`."""

import importlib

import wrapt

# The builders are registered only once TFDS is imported. That import is slow, and neither most
# nodes nor `single` with a file as prior need it.
wrapt.register_post_import_hook(
    lambda tfds: importlib.import_module(f"{__name__}.rlds.catalog"), "tensorflow_datasets"
)
