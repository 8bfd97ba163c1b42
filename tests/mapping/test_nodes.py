from gpumap.mapping import Feature
from gpumap.mapping.nodes import SIZE, build_node_graph


def test_equal_subtrees_are_one_node():
    product = ("mul", Feature(0), 0.5)
    nodes, roots = build_node_graph([("add", *product, *product), product])
    assert len(nodes) == 4
    assert nodes[roots, SIZE].tolist() == [7, 3]
