"""Everything that stands on pretrained weights or on transformers."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

import beamtwin
from beamtwin import InputError, analysis, learning
from beamtwin.common.boxes import overlap, to_corners
from beamtwin.learning.backbones import count_parameters
from beamtwin.learning.detect import SHIPPED_HEAD, mobilenet
from beamtwin.learning.detect.catalogue import resolve_detector
from beamtwin.learning.detect.head import backbone, load_head, save_head
from beamtwin.sim.data.schema import vehicles_of


def matches(detector, data):
    """For each vehicle in clear view: its best box IoU, and that detection's mask IoU."""
    found = []
    for frame in range(len(data)):
        seen, true = detector.detect(data, frame), vehicles_of(data.objects(frame))
        for vehicle in true[(true["visible_share"] > 0.8) & (true["box"][:, 2] > 0.05)]:
            fits = overlap(to_corners(vehicle["box"][None]), to_corners(seen.boxes))[0]
            mask = data.instance_mask(frame) == vehicle["track"] + 1
            ours = mask if seen.masks is None else seen.masks[fits.argmax()]
            found.append((fits.max(), np.sum(mask & ours) / np.sum(mask | ours)))
    return np.transpose(found)


@pytest.mark.parametrize(("light", "size"), [("day", (960, 540)), ("night", (700, 610))])
def test_the_shipped_head_finds_vehicles_and_their_masks(hub, light, size):
    hub()
    overrides = {
        "look.time": light,
        "traffic.frame_rate_hz": 0.5,
        "camera.width_px": size[0],
        "camera.height_px": size[1],
    }
    boxes, masks = matches(resolve_detector("mobilenetv2"), beamtwin.simulate(frames=8, seed=91, overrides=overrides))
    assert len(boxes) > 20
    assert np.mean(boxes > 0.5) > 0.95
    assert masks.mean() > 0.8


def test_the_shipped_head_follows_the_one_moving_car_in_real_frames(hub, deepsense, cli):
    hub()
    rows = cli("detect", deepsense / "scenario5_frames", "--json").json["rows"]
    x, y = np.transpose([row["box"][:2] for row in rows if row["transmitter"]])
    assert len(x) >= 31
    assert x[0] - x[-1] > 0.4  # it drives leftwards, with no jump to another vehicle
    assert np.abs(np.diff(x)).max() < 0.05
    assert np.abs(y - 0.17).max() < 0.04


def test_a_deepsense_folder_goes_from_detect_to_compare_and_predict(hub, street, cli, tmp_path):
    hub()
    beamtwin.sim.export(street.subset(slice(0, None, 2)), "deepsense", tmp_path / "real")
    for labels in (tmp_path / "real").rglob("bbox/*.txt"):
        labels.unlink()
    assert cli("detect", tmp_path / "real", "--json").json["chosen_by"].startswith("gps")
    call = ("compare", tmp_path / "real", "--models", "beamnet", "--layer", "mobilenetv2", "--folds", 3, "--json")
    row = cli(*call).json["rows"][0]
    assert row["top5"] > 50
    assert row["total_parameters"] > 2e6 > row["parameters"]

    learning.train(street, "beamnet", tmp_path / "model")
    images = street.folder / "images" / "000000"
    rows = cli("predict", tmp_path / "model", images, "--annotate", tmp_path / "a.gif", "--json").json["rows"]
    assert {len(row["beams"]) for row in rows} <= {0, 3}
    assert np.mean([bool(row["beams"]) for row in rows]) > 0.5
    with Image.open(tmp_path / "a.gif") as picture:
        assert picture.n_frames > 50


def test_the_detectors_graph_is_kept_for_its_head_alone_and_need_not_be(hub, street, tmp_path, monkeypatch):
    hub()
    monkeypatch.setattr(mobilenet, "user_cache_path", lambda *_, **__: tmp_path / "cache")
    image, other = street.image(20), load_head(SHIPPED_HEAD)
    first = mobilenet.MobileNetDetector(SHIPPED_HEAD, "cpu")
    assert first.parameters == count_parameters(backbone()) + count_parameters(other)
    assert len(first(image).boxes)

    with monkeypatch.context() as patch:
        patch.delattr(mobilenet, "backbone")
        np.testing.assert_array_equal(mobilenet.MobileNetDetector(SHIPPED_HEAD, "cpu")(image).boxes, first(image).boxes)

    other.cells.bias.data[0] = -100  # it finds nothing
    save_head(other, tmp_path / "blind.safetensors", {})
    assert not len(mobilenet.MobileNetDetector(tmp_path / "blind.safetensors", "cpu")(image).boxes)

    monkeypatch.setattr(mobilenet, "user_cache_path", lambda *_, **__: tmp_path / "blind.safetensors" / "no folder")
    np.testing.assert_array_equal(mobilenet.MobileNetDetector(SHIPPED_HEAD, "cpu")(image).boxes, first(image).boxes)


def test_training_on_a_users_backdrop_changes_the_head_and_keeps_it_working(hub, cli, tmp_path):
    hub()
    Image.fromarray(np.random.default_rng(0).integers(256, size=(27, 48, 3), dtype=np.uint8)).save(
        tmp_path / "mine.png"
    )
    head, backdrop = tmp_path / "head.safetensors", f"look.backdrop={tmp_path / 'mine.png'}"
    assert cli("train-detector", "street", "--set", backdrop, "-o", head, "--frames", 6, "--steps", 3).code == 0
    assert not torch.equal(load_head(head).cells.weight, load_head(SHIPPED_HEAD).cells.weight)
    assert np.mean(matches(resolve_detector(f"mobilenetv2:{head}"), beamtwin.simulate(frames=1))[0] > 0.5) > 0.7
    head.write_bytes(head.read_bytes()[:5000])
    with pytest.raises(InputError, match="not a whole detector head"):
        resolve_detector(f"mobilenetv2:{head}").load()


def test_detr_finds_our_vehicles():
    detector = resolve_detector("hf:facebook/detr-resnet-50")
    try:
        detector.load()
    except InputError as error:
        if not isinstance(error.__cause__, OSError):
            raise
        pytest.skip(f"the hub refuses DETR: {error}")
    assert np.mean(matches(detector, beamtwin.simulate(frames=1, seed=92))[0] > 0.5) >= 0.75


def test_deeplab_from_a_local_config_gives_masks_over_the_whole_frame(tmp_path):
    """The authors' mask architecture, with a classifier that calls everything a car."""
    labels = {"id2label": {0: "background", 1: "person", 2: "car"}}
    model = transformers.MobileNetV2ForSemanticSegmentation(transformers.MobileNetV2Config(output_stride=8, **labels))
    model.segmentation_head.classifier.convolution.bias.data = torch.tensor([0.0, 0, 20])
    model.save_pretrained(tmp_path)
    crop = {"size": {"shortest_edge": 97}, "crop_size": {"height": 65, "width": 65}}
    transformers.MobileNetV2ImageProcessor(**crop).save_pretrained(tmp_path)
    detector = resolve_detector(f"hf:{tmp_path}").load()
    found = detector(np.zeros((54, 96, 3), np.uint8))
    assert found.boxes.tolist() == [[0.5, 0.5, 1, 1]]
    assert found.masks.shape == (1, 54, 96)

    logits = torch.zeros(1, 3, 54, 96)
    logits[0, 2, 10:20, 12:36] = logits[0, 2, 30:40, 60:72] = logits[0, 1, 5:25, 80:90] = 9
    detector._model = lambda **inputs: transformers.modeling_outputs.SemanticSegmenterOutput(logits=logits)
    expected = [[24 / 96, 15 / 54, 24 / 96, 10 / 54], [66 / 96, 35 / 54, 12 / 96, 10 / 54]]
    np.testing.assert_allclose(detector(np.zeros((54, 96, 3), np.uint8)).boxes, expected)


@pytest.mark.parametrize(
    "processor",
    [
        {"size": {"shortest_edge": 32, "longest_edge": 32}, "do_pad": True},
        {"size": {"shortest_edge": 32, "longest_edge": None}, "do_split_image": True},
    ],
)
def test_an_eomt_segmenter_runs_and_its_masks_lie_on_the_frame(tmp_path, processor):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "num_blocks": 1, "num_queries": 2}
    config = transformers.EomtConfig(image_size=32, patch_size=8, id2label={0: "person", 1: "car"}, **sizes)
    transformers.EomtForUniversalSegmentation(config).save_pretrained(tmp_path)
    transformers.EomtImageProcessor(**processor).save_pretrained(tmp_path)
    detector, image = resolve_detector(f"hf:{tmp_path}").load(), np.zeros((32, 64, 3), np.uint8)
    assert len(detector(image).boxes) == 0  # random weights are sure of nothing

    masks = torch.full((1, 2, 32, 32), -9.0)  # the frame fills the top half of the square
    masks[0, 0, 4:8, 8:16] = masks[0, 1, 10:14, 20:24] = 9
    classes = torch.tensor([[[0, 1.5, 0], [9, 0, 0]]])  # a car that scores between our threshold and EoMT's
    detector._model = lambda **inputs: SimpleNamespace(masks_queries_logits=masks, class_queries_logits=classes)
    np.testing.assert_allclose(detector(image).boxes, [[24 / 64, 12 / 32, 16 / 64, 8 / 32]])

    before = resolve_detector(f"hf:{tmp_path}").identity
    config.id2label = {0: "car", 1: "person"}
    config.save_pretrained(tmp_path)
    assert resolve_detector(f"hf:{tmp_path}").identity != before


def test_rgb_resnet_learns_where_a_lone_car_is(hub, tmp_path):
    hub("resnet18.a1_in1k")
    alone = {"traffic.vehicles": 1, "traffic.parked": 0, "traffic.pedestrians": 0, "traffic.frame_rate_hz": 4}
    data = beamtwin.simulate(
        frames=200, overrides=alone | {"camera.width_px": 384, "camera.height_px": 216}
    ).with_beams(8)
    learning.train(data, "rgb-resnet", tmp_path / "rgb.safetensors")
    (row,) = analysis.evaluate(tmp_path / "rgb.safetensors", data).rows
    assert row["top1"] > 60  # chance is about 15
    assert 11e6 < row["parameters"] < 12e6
