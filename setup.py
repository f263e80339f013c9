from pathlib import Path

from setuptools import find_packages, setup

# Launchpad has wheels for one platform alone. Everywhere else, only the core is installed.
# acme_explore/utils/installation.py tests the same condition.
WITH_LAUNCHPAD = (
    'python_version == "3.10" and sys_platform == "linux" and platform_machine == "x86_64"'
)
CORE_ALONE = 'python_version != "3.10" or sys_platform != "linux" or platform_machine != "x86_64"'


def where(marker, *requirements):
    return [f"{requirement}; {marker}" for requirement in requirements]


ONNX = ["onnx>=1.12", "onnxruntime>=1.17"]

CORE = [
    "chex>=0.1.90",
    "cryptography>=42",
    "dm-env>=1.6",
    "dm-haiku>=0.0.17",
    "filelock>=3.12",
    "google-crc32c>=1.5",
    "gymnasium>=1.2",
    "huggingface-hub>=0.34",
    "imageio-ffmpeg>=0.5",
    "jax>=0.6.2",
    "jinja2>=3.1",
    "loky>=3.4",
    "matplotlib>=3.8",
    "numpy>=1.26",
    "optax>=0.2.9",
    "packaging>=23",
    "pillow>=10.1",
    "plotly>=6",
    "protobuf>=3.19.6",
    "psutil>=5.9",
    "pyarrow>=16",
    "pydantic>=2.10",
    "rich>=13.8",
    "ruamel.yaml>=0.18",
    "safetensors>=0.4",
    "scipy",
    "wrapt>=1.14",
    # These have no wheels for Python 3.15, and building them would fail most installs.
    *where('python_version < "3.15"', "h5py>=3.10", "simplejpeg>=1.7", *ONNX),
]

# Launchpad's native code is built against TensorFlow 2.8 and CPython 3.10, and neither it nor
# Reverb says so in its metadata. Exact versions keep a plain `pip install` on a working set.
LAUNCHPAD = [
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
    "dm-tree",
    "portpicker",
    "pygame-ce",
    "setuptools<81",  # TensorBoard 2.8 imports pkg_resources, which later releases drop.
]

# The ant follows D4RL's data on 3.2.7, and Fetch runs up to 3.8. Newer Pythons lack their wheels.
MUJOCO = [
    *where('python_version < "3.14"', "mujoco==3.2.7"),
    *where('python_version == "3.14"', "mujoco>=3.8,<3.9"),
    *where('python_version >= "3.15"', "mujoco"),
]

EXTRAS = {
    # With Launchpad, the first five are installed anyway.
    "simulators": [*MUJOCO, "gymnasium-robotics>=1.4.2", "minigrid>=3.1"],
    "ogbench": ["mujoco==3.2.7", "dm-control==1.0.28", "ogbench==1.2.2"],
    "gym": ["gym==0.26.2"],
    "video": ["pygame-ce"],  # Draws Gymnasium's classic tasks, for `eval --video`.
    "hdf5": ["h5py>=3.10"],
    "zarr": ["zarr>=2.18"],
    "onnx": ONNX,
    "tensorboard": [*where(WITH_LAUNCHPAD, "tensorboardx==2.6"), "tensorboardx>=2.6"],
    "mep": ["scikit-learn>=1.3"],  # For prioritized_mode=mep.
    "wandb": [*where(WITH_LAUNCHPAD, "wandb==0.25.0"), "wandb>=0.25"],
    # From 9.11, cuDNN does not run on a V100 or an older card.
    "cuda": ["jax[cuda12]", *where(WITH_LAUNCHPAD, "nvidia-cudnn-cu12==9.10.2.21")],
    "tpu": ["jax[tpu]"],
    "vertex": where(WITH_LAUNCHPAD, "xmanager==0.3.0"),
    # mkdocstrings 1.0.6, the last for Python 3.10, fails with pymdown-extensions 12.
    "docs": ["mkdocs>=1.6,<2", "mkdocs-material", "mkdocstrings-python", "pymdown-extensions<12"],
    "dev": [
        *("hypothesis", "ipykernel", "nbclient", "pytest", "pytest-timeout", "pytest-xdist"),
        *("pyyaml", "selenium"),
        *where(WITH_LAUNCHPAD, "kubernetes-validate", "mypy", "rlds==0.1.8", "ruff"),
    ],
}

setup(
    name="acme-explore",
    version="0.2.0",
    description="Distributed ExPLORe: sparse-reward RL from unlabeled prior data",
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license_files=["NOTICE"],  # The terms of other people's work. The project states no licence.
    python_requires=">=3.10",
    packages=[*find_packages(include=["acme_explore*"]), "acme_explore.configs"],
    package_dir={"acme_explore": "acme_explore", "acme_explore.configs": "configs"},
    package_data={
        "acme_explore": [
            *("py.typed", "data/generate/*.npz"),
            *("report/page/*.html", "report/page/*.css", "report/page/*.js"),
        ],
        "acme_explore.configs": ["*.yaml", "studies/*.yaml"],
    },
    install_requires=[*CORE, *where(WITH_LAUNCHPAD, *LAUNCHPAD), *where(CORE_ALONE, "numpy>=2")],
    extras_require=EXTRAS,
    entry_points={"console_scripts": ["acme-explore = acme_explore.cli.main:main"]},
)
