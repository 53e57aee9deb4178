"""The package on PyPI that provides a module. For any other, jaxcheck installs nothing by itself:
a stranger may own a package that has the name of one of the user's modules.
"""

from __future__ import annotations

from jaxcheck.frameworks.common.release_days import is_well_known
from jaxcheck.model.requirements import canonical, parse
from jaxcheck.model.script import Act, Script

_RENAMED = {
    "PIL": "Pillow", "cv2": "opencv-python-headless", "sklearn": "scikit-learn",
    "skimage": "scikit-image", "yaml": "PyYAML", "bs4": "beautifulsoup4", "absl": "absl-py",
    "dotenv": "python-dotenv", "dateutil": "python-dateutil", "IPython": "ipython",
    "mpl_toolkits": "matplotlib", "pylab": "matplotlib", "umap": "umap-learn", "haiku": "dm-haiku",
    "tree": "dm-tree", "sonnet": "dm-sonnet", "orbax": "orbax-checkpoint", "attr": "attrs",
    "imblearn": "imbalanced-learn", "Bio": "biopython", "fitz": "PyMuPDF", "docx": "python-docx",
    "pkg_resources": "setuptools<81", "distutils": "setuptools", "faiss": "faiss-cpu",
    "osgeo": "GDAL", "serial": "pyserial", "jwt": "PyJWT", "git": "GitPython",
    "zmq": "pyzmq", "google.protobuf": "protobuf",
    "pywt": "PyWavelets", "skopt": "scikit-optimize", "hydra": "hydra-core",
    "tensorflow_model_optimization": "tensorflow-model-optimization", "Crypto": "pycryptodome",
}  # fmt: skip
_OF_THEIR_OWN_NAME = """
    accelerate albumentations anndata chex click datasets diffusers einops equinox evaluate flax
    gensim grain graphviz gym gymnasium h5py huggingface_hub imageio ipywidgets jax joblib kaggle
    kagglehub keras keras_cv keras_hub keras_nlp keras_tuner librosa lightgbm lightning matplotlib
    ml_collections mlflow networkx nibabel nltk numba numpy numpyro onnx onnxruntime openpyxl optax
    optuna pandas peft plotly polars psutil pyarrow pydantic pydicom pydot pytorch_lightning
    rasterio regex requests rich safetensors scanpy scikeras scipy seaborn sentence_transformers
    sentencepiece shap six soundfile spacy statsmodels sympy tabulate tensorboard tensorflow
    tensorflow_datasets tensorflow_hub tensorflow_probability tensorflow_text tf_keras tf2onnx
    tiktoken timm tokenizers torch torchaudio torchmetrics torchvision tqdm transformers wandb
    xarray xgboost
"""
_KNOWN = {**{name: canonical(name) for name in _OF_THEIR_OWN_NAME.split()}, **_RENAMED}


def distribution_of(module: str) -> str | None:
    name = canonical(module)
    return _KNOWN.get(module) or (name if is_well_known(name) else None)


def provides(requirement: str, module: str) -> bool:
    """An empty requirement stands for packages that are not known."""
    need, own = parse(requirement), parse(distribution_of(module) or module)
    if need is None or own is None or "/" in requirement or not distribution_of(module):
        return True  # there is no telling that it does not
    return need.name == own.name or (module == "cv2" and need.name.startswith("opencv"))


def asked_for(script: Script) -> list[str]:
    """The packages that it names itself, in py_require() or for pip."""
    lines = (line for line in script.lines if line.act == Act.REQUIRE and not line.unknown)
    return [line.value for line in lines if line.name in ("add", "set", "install") and line.value]
