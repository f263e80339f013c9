"""Prior data as RLDS episodes. Importing this package makes its builders known to `tfds.load`."""

import importlib

import wrapt

from acme_explore.utils.installation import HAS_LAUNCHPAD

# The builders are registered only once TFDS is imported. That import is slow, and neither most
# nodes nor `single` with a file as prior need it. They fit only the TFDS that comes with Launchpad.
if HAS_LAUNCHPAD:
    wrapt.register_post_import_hook(
        lambda tfds: importlib.import_module(f"{__name__}.rlds.builders"), "tensorflow_datasets"
    )
