from pathlib import Path

from setuptools import find_packages, setup

# Launchpad's native code is built against TensorFlow 2.8 and CPython 3.10, and neither it nor
# Reverb says so in its metadata. Exact versions keep a plain `pip install` on a working set.
REQUIREMENTS = [
    "dm-acme==0.4.0",
    "dm-launchpad==0.5.0",
    "dm-reverb==0.7.0",
    "tensorflow==2.8.4",
    "protobuf==3.19.6",
    "tensorflow-datasets==4.9.0",
    "tensorflow-metadata==1.13.0",
    "googleapis-common-protos==1.63.1",
    "etils==1.13.0",  # From a mirror that omits Python versions, pip would try 1.14 and stall.
    "absl-py==1.4.0",
    "numpy==1.26.4",
    "jax==0.6.2",
    "dm-haiku==0.0.17",
    "optax==0.2.9",
    "chex==0.1.90",
    "gym==0.26.2",
    "gymnasium==1.4.0",
    "gymnasium-robotics==1.4.2",
    "minigrid==3.1.0",
    "mujoco==3.2.7",
    "ogbench==1.2.2",
    "dm-control==1.0.28",  # For OGBench. Later ones ask for a MuJoCo on which Fetch fails.
    "tensorboardx==2.6",
    "dm-env>=1.6",
    "dm-tree",
    "filelock>=3.12",
    "h5py>=3.10",
    "imageio-ffmpeg>=0.5",
    "jinja2>=3.1",
    "loky>=3.4",
    "matplotlib>=3.8",
    "packaging>=23",
    "pillow>=10.1",
    "portpicker",
    "psutil>=5.9",
    "pydantic>=2.10",
    "pygame-ce",  # Draws Gymnasium's classic tasks, for `eval --video`.
    "rich>=13.8",
    "ruamel.yaml>=0.18",
    "safetensors>=0.4",
    "scikit-learn>=1.3",
    "scipy",
    "setuptools",
    "wrapt>=1.14",
]

setup(
    name="acme-explore",
    version="0.1.0",
    description="Distributed ExPLORe: sparse-reward RL from unlabeled prior data",
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires="==3.10.*",
    packages=[*find_packages(include=["acme_explore*"]), "acme_explore.configs"],
    package_dir={"acme_explore": "acme_explore", "acme_explore.configs": "configs"},
    package_data={
        "acme_explore": ["py.typed", "report/page/*.html", "data/controllers/*.npz"],
        "acme_explore.configs": ["*.yaml", "studies/*.yaml"],
    },
    install_requires=REQUIREMENTS,
    extras_require={
        "wandb": ["wandb==0.25.0"],
        "cuda": ["jax[cuda12]==0.6.2"],
        "tpu": ["jax[tpu]==0.6.2"],
        "vertex": ["xmanager==0.3.0"],
        "dev": [
            *("hypothesis", "kubernetes-validate", "mypy", "pytest", "pytest-timeout"),
            *("pytest-xdist", "rlds==0.1.8", "ruff", "selenium"),
        ],
    },
    entry_points={"console_scripts": ["acme-explore = acme_explore.cli.main:main"]},
)
