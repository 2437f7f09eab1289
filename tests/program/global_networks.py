"""Blocks that look at the whole image, in their usual spellings, and a network around them."""

from builder import Builder

WIDTH = 24


def squeeze_and_excite(net, x):
    means = net.node("Flatten", net.node("GlobalAveragePool", x))
    gate = net.node("Sigmoid", net.node("MatMul", means, net.he((WIDTH, WIDTH), WIDTH)))
    return net.node("Mul", x, net.node("Reshape", gate, net.ints([1, WIDTH, 1, 1])))


def efficient_attention(net, x):
    means = net.node("Reshape", net.node("GlobalAveragePool", x), net.ints([1, 1, WIDTH]))
    gate = net.node("Sigmoid", net.node("Conv", means, net.he((1, 1, 3), 3), pads=[1, 1]))
    return net.node("Mul", x, net.node("Reshape", gate, net.ints([1, WIDTH, 1, 1])))


def instance_norm(net, x):
    return net.node("InstanceNormalization", x, net.he((WIDTH,), 2), net.bias(WIDTH))


def spelled_out_norm(net, x):
    centred = net.node("Sub", x, net.node("ReduceMean", x, axes=[2, 3]))
    variance = net.node("ReduceMean", net.node("Pow", centred, net.constant(2)), axes=[2, 3])
    return net.node("Div", centred, net.node("Sqrt", net.node("Add", variance, net.constant(1e-5))))


def spelled_out_group_norm(net, x):
    groups = net.node("Reshape", x, net.ints([0, 4, -1]))
    normal = net.node("InstanceNormalization", groups, net.he((4,), 2), net.bias(4))
    return net.node("Reshape", normal, net.node("Shape", x))


def mean_of_row_means(net, x):
    return net.node("Sub", x, net.node("ReduceMean", net.node("ReduceMean", x, axes=[3]), axes=[2]))


def stretched_to_its_extremes(net, x):
    least, most = net.node("ReduceMin", x), net.node("ReduceMax", x)
    return net.node("Div", net.node("Sub", x, least), net.node("Sub", most, least))


def image_pooling_branch(net, x):
    pooled = net.conv(net.node("GlobalMaxPool", x), WIDTH, WIDTH, kernel=1)
    spread = net.node("Resize", pooled, "", "", net.node("Shape", x), mode="linear")
    return net.conv(net.node("Concat", x, spread, axis=1), 2 * WIDTH, WIDTH)


def layer_norm_as_tensorflow_spells_it(net, x):
    x = net.node("Transpose", x, perm=[0, 2, 3, 1])
    mean = net.node("ReduceMean", x, axes=[1, 2, 3])
    centred = net.node("Sub", x, mean)
    variance = net.node("ReduceMean", net.node("Mul", centred, centred), axes=[1, 2, 3])
    gain = net.node("Mul", net.node("Pow", variance, net.constant(-0.5)), net.he((WIDTH,), 2))
    offset = net.node("Sub", net.bias(WIDTH), net.node("Mul", mean, gain))
    return net.node(
        "Transpose", net.node("Add", net.node("Mul", x, gain), offset), perm=[0, 3, 1, 2]
    )


def gamma_after_attention(net, x):
    return net.node("Pow", net.node("Sigmoid", squeeze_and_excite(net, x)), net.constant(1 / 2.2))


def around(*blocks, opset=13):
    net = Builder()
    x = net.pool(net.conv("x", 3, WIDTH))
    for block in blocks:
        x = net.node("Add", x, net.conv(net.node("Relu", block(net, x)), WIDTH, WIDTH))
    x = net.node("Concat", net.resize(x, 2), "x", axis=1)
    return net.model(net.conv(x, WIDTH + 3, 3), opset=opset)


BLOCKS = [
    squeeze_and_excite,
    efficient_attention,
    instance_norm,
    spelled_out_norm,
    spelled_out_group_norm,
    mean_of_row_means,
    stretched_to_its_extremes,
    image_pooling_branch,
    layer_norm_as_tensorflow_spells_it,
    gamma_after_attention,
]
