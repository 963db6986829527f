"""Which benchmarks and cases an op, a shape, a model or a layer leaves."""

import pytest
from bench_programs import names
from program import fedbench


def test_every_op_has_a_benchmark_and_no_layer_is_repeated():
    every = names()
    ops = fedbench("verify", "--op", "conv", code=2).stderr.split("The ops are")[1]
    cases = [name.split("/")[-2:] for name in every if name.startswith(("op/", "layer/"))]
    timed = {op for op, _ in cases} | {"train_mlps" for n in every if n.startswith("client_step/")}
    assert timed == set(ops.replace(",", " ").split())
    layers = [name.split("/", 3)[3] for name in every if name.startswith("layer/")]
    assert len(set(layers)) == len(layers) > 1000
    assert sum(name.startswith("infer_step/") for name in every) == 9
    assert {f"collective/all_reduce_exact/{size}/mpi" for size in ("1KiB", "1GiB")} < set(every)


def test_vggs_convolutions_are_those_of_its_paper():
    # Simonyan and Zisserman's configuration D, as side, channels and filters.
    layers = [(224, 3, 64), (224, 64, 64), (112, 64, 128), (112, 128, 128), (56, 128, 256)]
    layers += [(56, 256, 256), (28, 256, 512), (28, 512, 512), (14, 512, 512)]
    assert [name.split("/")[-1] for name in names("--model", "vgg16", "--op", "convolution")] == [
        f"16x{side}x{side}x{channels}_to_{filters}_3x3_stride1_pad1x1"
        for side, channels, filters in layers
    ]


def test_a_layer_is_found_though_an_earlier_one_has_its_shape():
    layer, shape = "layer/resnet50/layer1.2.conv2", "16x56x56x64_to_64_3x3_stride1_pad1x1"
    assert names("--model", "resnet50", "--layer", "layer1.2.conv2") == [
        f"{layer}/convolution/{shape}",
        f"{layer}/normalise/16x56x56x64_relu_frozen",  # Its input, made again for the gradient.
        f"{layer}/convolution_weight_gradient/{shape}",
        f"{layer}/convolution_input_gradient/{shape}",
    ]


def test_a_slice_of_a_concatenation_keeps_its_stride():
    layer = ("--model", "densenet121", "--layer", "features.denseblock1.denselayer2.norm1")
    assert names(*layer, "--op", "normalise")[0].endswith("/16x56x56x96_relu_x256")


@pytest.mark.parametrize("model", ["densenet121", "mobilenetv2", "vgg16"])
def test_verify_checks_a_models_layers(model):
    part = {"densenet121": "features.transition1", "mobilenetv2": "blocks.1", "vgg16": "head"}
    options = ("--model", model, "--layer", part[model], "--batch", 7, "--size", 32)
    done = fedbench("verify", "--device", "cpu", *options)
    assert f"All {len(names(*options))} cases passed" in done.stdout


@pytest.mark.parametrize(
    ("op", "shape", "case"),
    [
        ("convolution", "6x9x7x5_to_4_1x3_stride2", "6x9x7x5_to_4_1x3_stride2_pad0x1"),
        ("moments", "3x5x7x9", "plain_3x5x7x9"),
        ("matrix_product", "3x5x11", "3x5x11_nn"),
        ("sgd", "4096", "4096"),
    ],
)
def test_a_shape_that_no_model_has_is_made(op, shape, case):
    assert names("--op", op, "--shape", shape) == [f"op/{op}/{case}"]
    assert (
        "All 1 cases passed"
        in fedbench("verify", "--device", "cpu", "--op", op, "--shape", shape).stdout
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("bench --op convolutoin", 'did you mean "convolution"'),
        ("verify --model resnet50 --layer layer1.0.cnv2", 'did you mean "layer1.0.conv2"'),
        ("verify --layer fc", "--model"),
        ("verify --op adam --shape 12", "multiple of 8"),
        ("verify --op moments --shape 9999x9999x9999x9999", "2^28"),
        ("verify --op convolution --shape 1x4x4x8_to_8_3x3_stride0", "cannot take"),
        ("verify --shape 1x2x3x77", "no op matches"),
        ("verify --set seed=1", "only kernel.OP"),
        ("bench --device cpu --precision bf16", "not available"),
        ("bench --once", "--once needs"),
        ("bench --benchmark_filter=(", "no regular expression"),
        ("bench --benchmark_format=xml", "bad value"),
        ("bench --benchmark_filter=^collective", "two ranks"),
    ],
)
def test_mistakes_are_named(arguments, cause):
    assert cause in fedbench(*arguments.split(), code=2).stderr
