"""The GPU backend, run by torch on the CPU."""

import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest
import torch
from media import compute_iou, make_car, render_clip, stack_masks

import vcoseg
from vcoseg.models import loader
from vcoseg.models.backends import probe, pytorch, selection
from vcoseg.models.backends.pytorch import TorchBackend, load_networks
from vcoseg.models.dinov2 import DinoEncoder
from vcoseg.models.download import locate_weights
from vcoseg.models.owlvit import OwlVit
from vcoseg.models.registry import DINOV2, OWLVIT, SAM2
from vcoseg.models.sam2 import BoxPrompt, Sam2
from vcoseg.ops.boxes import compute_box_iou
from vcoseg.ops.masks import mask_to_box


@pytest.fixture(scope="module")
def clip():
    """Three frames, and the car's mask in each."""
    car = make_car((0, 0.3, 0.6), (1, 0.7, 0.4), size=0.5)
    frames, labels = render_clip("meadow", car, frames=3, size_wh=(224, 224))
    return frames, labels == 1


@pytest.fixture
def sam2():
    return Sam2(TorchBackend(locate_weights(SAM2), "cpu"))


@pytest.fixture
def watch_network():
    """Return a function that records a network's batch sizes, and simulates a device with memory for `capacity`."""

    def watch(spec, network, capacity=np.inf):
        def record_batch_size(_module, _args, inputs):
            batch_sizes.append(len(next(iter(inputs.values()))))
            if batch_sizes[-1] > capacity:
                raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")

        batch_sizes = []
        module = load_networks(locate_weights(spec), "cpu")[network]
        hooks.enter_context(module.register_forward_pre_hook(record_batch_size, with_kwargs=True))
        return batch_sizes

    with ExitStack() as hooks:
        yield watch


def create_prompts(features, masks):
    """Return a box prompt per image. The second also has a mask prompt."""
    prompts = [BoxPrompt(image, mask_to_box(mask[2::4, 2::4])) for image, mask in zip(features, masks, strict=True)]
    prompts[1] = prompts[1]._replace(mask_logits=np.where(masks[1, 2::4, 2::4], 5.0, -5.0))
    return prompts


def test_extract_features_in_one_batch_approximates_onnx(models, clip, watch_network):
    frames, _ = clip
    batch_sizes = watch_network(DINOV2, "encoder")
    batched = DinoEncoder(TorchBackend(locate_weights(DINOV2), "cpu")).extract_features(frames)
    assert batch_sizes == [3]
    for actual, expected in zip(batched, models.dinov2.extract_features(frames), strict=True):
        assert (actual.patch_tokens * expected.patch_tokens).sum(axis=2).mean() > 0.95
        assert np.corrcoef(actual.attention.ravel(), expected.attention.ravel())[0, 1] > 0.95


def test_predict_masks_in_one_batch_equals_single_calls(sam2, clip, watch_network):
    frames, masks = clip
    batch_sizes = [watch_network(SAM2, network) for network in ("image_encoder", "mask_decoder")]
    prompts = create_prompts(sam2.encode_images(frames), masks)
    batched = sam2.predict_masks(prompts)
    assert batch_sizes == [[3], [3]]
    for actual, prompt, mask in zip(batched, prompts, masks, strict=True):
        [expected] = sam2.predict_masks([prompt])
        np.testing.assert_allclose(actual.logits, expected.logits, atol=0.01)
        np.testing.assert_allclose(actual.predicted_ious, expected.predicted_ious, atol=0.001)
        assert compute_iou(actual.logits[0] > 0, mask[2::4, 2::4]) > 0.85


def test_predict_from_memories_batches_equal_memory_counts_and_keeps_order(models, sam2, clip, watch_network):
    frames, masks = clip
    batch_sizes = [watch_network(SAM2, network) for network in ("memory_encoder", "memory_mask_predictor")]
    features = models.sam2.encode_images(frames)
    memories = sam2.encode_memories(features, masks)
    memories_by_image = [memories[1:2], memories[::2], memories[:1]]
    batched = sam2.predict_from_memories(features, memories_by_image)
    assert batch_sizes == [[3], [2, 1]]
    for actual, image, image_memories, mask in zip(batched, features, memories_by_image, masks, strict=True):
        [expected] = sam2.predict_from_memories([image], [image_memories])
        np.testing.assert_allclose(actual.logits, expected.logits, atol=0.01)
        assert actual.object_score_logit == pytest.approx(expected.object_score_logit, abs=0.01)
        assert compute_iou(actual.logits > 0, mask[2::4, 2::4]) > 0.8


def test_prompts_of_concurrent_threads_share_one_batch_and_equal_single_calls(models, sam2, clip, watch_network):
    frames, masks = clip
    prompts = create_prompts(models.sam2.encode_images(frames), masks)
    batch_sizes = watch_network(SAM2, "mask_decoder")
    device_is_free = threading.Event()
    pytorch._queue._executor.submit(device_is_free.wait, 60)
    with ThreadPoolExecutor(3) as executor:
        futures = [executor.submit(sam2.predict_masks, [prompt]) for prompt in prompts]
        while sum(map(len, list(pytorch._queue._pending.values()))) < 3 and not futures[0].done():
            time.sleep(0.001)
        device_is_free.set()
    assert batch_sizes == [3]
    for future, prompt in zip(futures, prompts, strict=True):
        [actual], [expected] = future.result(), sam2.predict_masks([prompt])
        np.testing.assert_array_equal(actual.logits > 0, expected.logits > 0)


def test_image_features_stay_on_the_device_and_only_masks_are_downloaded(sam2, clip, monkeypatch):
    frames, masks = clip
    downloaded_shapes, download = [], torch.Tensor.numpy
    monkeypatch.setattr(
        torch.Tensor, "numpy", lambda tensor: downloaded_shapes.append(tensor.shape) or download(tensor)
    )
    features = sam2.encode_images(frames[:2])
    assert all(map(torch.is_tensor, features[0]))
    sam2.predict_masks(create_prompts(features, masks[:2]))
    assert downloaded_shapes == [(2, 4, 56, 56), (2, 4)]


def test_batch_that_exceeds_device_memory_is_split(models, sam2, clip, watch_network):
    frames, masks = clip
    prompts = create_prompts(models.sam2.encode_images(frames), masks)
    batch_sizes = watch_network(SAM2, "mask_decoder", capacity=2)
    for actual, expected in zip(sam2.predict_masks(prompts), models.sam2.predict_masks(prompts), strict=True):
        np.testing.assert_allclose(actual.logits, expected.logits, atol=0.01)
    assert batch_sizes == [3, 1, 2]


def test_full_device_without_fallback_raises_model_error(sam2, clip, watch_network):
    watch_network(SAM2, "image_encoder", capacity=0)
    with pytest.raises(vcoseg.ModelError, match=r"failed on cpu \(CUDA out of memory\); try device='cpu'"):
        sam2.encode_images(clip[0])


def test_predict_boxes_in_one_batch_and_embed_texts_approximate_onnx(models, clip, watch_network):
    frames, masks = clip
    detector = OwlVit(TorchBackend(locate_weights(OWLVIT), "cpu"))
    batch_sizes = [watch_network(OWLVIT, network) for network in ("detector", "text_encoder")]
    texts, batched = detector.embed_texts(["car", "polar bear"]), detector.predict_boxes(frames[::2])
    assert batch_sizes == [[2], [2]]
    np.testing.assert_allclose(texts, models.owlvit.embed_texts(["car", "polar bear"]), atol=1e-4)
    for actual, expected, mask in zip(batched, models.owlvit.predict_boxes(frames[::2]), masks[::2], strict=True):
        best = expected.compute_logits(texts)[:, 0].argmax()
        np.testing.assert_allclose(actual.boxes[best], expected.boxes[best], atol=0.02)
        assert compute_box_iou(224 * actual.boxes[best], mask_to_box(mask)) > 0.7


def segment_clip(frames, **options):
    return stack_masks(vcoseg.common_object(frames, report=False, progress=False, **options).videos[0])


@pytest.fixture(scope="module")
def cpu_run(models):
    """A clip, and its masks from ONNX Runtime."""
    frames, _ = render_clip("meadow", make_car((0, 0.4, 0.6), (1, 0.5, 0.6), size=0.5), frames=4)
    return frames, segment_clip(frames, device="cpu")


@pytest.mark.parametrize("is_memory_exhausted", [False, True])
def test_auto_device_run_matches_cpu_run(cpu_run, is_memory_exhausted, watch_network, monkeypatch, caplog):
    def create_backend(weights, _device, **options):
        if weights.spec not in (DINOV2, SAM2):  # on the CPU, torch is slow to embed the vocabulary
            return selection.create_backend(weights, "cpu", **options)
        backend = selection.create_backend(weights, "cuda", **options)
        backend.device = "cpu"
        return backend

    frames, expected = cpu_run
    monkeypatch.setattr(loader, "create_backend", create_backend)
    # The decoder fails after the encoder has left its features on the device.
    batch_sizes = watch_network(SAM2, "mask_decoder", capacity=0 if is_memory_exhausted else np.inf)
    assert compute_iou(segment_clip(frames), expected) > 0.9
    assert batch_sizes
    warning = "sam2.1-hiera-tiny failed on cpu (CUDA out of memory); continuing on the CPU"
    assert caplog.messages.count(warning) == is_memory_exhausted


@pytest.mark.parametrize(("device", "has_fallback"), [("auto", True), ("cuda", False)])
def test_usable_gpu_is_selected_with_cpu_fallback_only_for_auto(device, has_fallback, monkeypatch):
    monkeypatch.setattr(probe, "has_nvidia_gpu", lambda: True)
    monkeypatch.setattr(probe, "find_device_problem", lambda _: None)
    backend = pickle.loads(pickle.dumps(loader.load_models(device))).sam2.backend
    assert (backend.device, backend.fallback is not None) == ("cuda", has_fallback)
    assert loader.load_models("auto", is_local=False).sam2.cache_key == loader.load_models("cpu").sam2.cache_key
    assert backend.cache_key != loader.load_models("cpu").sam2.cache_key
