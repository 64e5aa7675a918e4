"""One `ModelSpec` per pretrained model. Each model is downloaded, converted and cached independently."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class ModelSpec:
    repository: str
    """The model's name on Hugging Face."""
    revision: str
    """The pinned commit."""
    loader: str
    """`module:function` that maps the weights directory to a `networks.base.Network` for each of `networks`."""
    networks: tuple[str, ...]
    """The name of each torch module, and of the ONNX graph that is exported from it."""
    version: int
    """Part of every cache key. Increment it whenever a network or its export changes."""
    files: tuple[str, ...] = ("config.json", "model.safetensors")
    runtime_files: tuple[str, ...] = ()
    """Those of `files` that inference reads too, such as a tokenizer's."""
    resources: tuple[str, ...] = ()
    """The data files of this package that the networks depend on. Their content is part of every cache key."""

    @property
    def name(self) -> str:
        return self.repository.split("/")[1]


DINOV2 = ModelSpec(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    loader="vcoseg.models.networks.dinov2:load_networks",
    networks=("encoder",),
    version=1,
)
SAM2 = ModelSpec(
    "facebook/sam2.1-hiera-tiny",
    "de431c4043854a71d8101e17995dfe596bf101a5",
    loader="vcoseg.models.networks.sam2:load_networks",
    networks=("image_encoder", "mask_decoder", "memory_encoder", "memory_mask_predictor"),
    version=2,
)
_TOKENIZER_FILES = ("vocab.json", "merges.txt")
OWLVIT = ModelSpec(
    "google/owlvit-base-patch32",
    "cbc355fb364588351c5d51c7f74465e8e7ec6f72",
    loader="vcoseg.models.networks.owlvit:load_networks",
    networks=("detector", "text_encoder", "vocabulary"),
    version=2,
    files=(*ModelSpec.files, *_TOKENIZER_FILES),
    runtime_files=_TOKENIZER_FILES,
    resources=("nouns.txt",),
)
CLIP = replace(
    OWLVIT,
    repository="laion/CLIP-ViT-B-32-laion2B-s34B-b79K",
    revision="1a25a446712ba5ee05982a381eed697ef9b435cf",
    loader="vcoseg.models.networks.clip:load_networks",
    networks=("image_encoder", "text_encoder", "vocabulary", "action_vocabulary"),
    version=1,
    resources=("nouns.txt", "actions.txt"),
)
MODEL_SPECS = (DINOV2, SAM2, OWLVIT, CLIP)
