import matplotlib.pyplot as plt
import pytest


@pytest.fixture(autouse=True)
def figures_render_and_are_labelled():
    plt.switch_backend("agg")
    plt.close("all")
    yield
    for number in plt.get_fignums():
        figure = plt.figure(number)
        figure.canvas.draw()
        for ax in figure.axes:
            assert ax.get_xlabel()
            assert ax.get_ylabel()
            assert figure.bbox.contains(*ax.get_legend().get_window_extent().min)
    plt.close("all")
