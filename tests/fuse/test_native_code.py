"""Extension modules and buffer consumers receive materialized arrays."""

import cwise as cw
import numpy as np
import pytest

from tests.support.fusion import assert_same_value, sample_normal
from tests.support.outcomes import compare_with_eager


class TestIntermediatesPassedToNativeCode:
    @pytest.mark.integration
    def test_onnx_runtime_accepts_an_intermediate(self, x):
        helper, runtime = pytest.importorskip("onnx").helper, pytest.importorskip("onnxruntime")
        # Element type 1 is onnx.TensorProto.FLOAT.
        inputs, outputs = ([helper.make_tensor_value_info(name, 1, [None])] for name in "xy")
        graph = helper.make_graph([helper.make_node("Neg", ["x"], ["y"])], "neg", inputs, outputs)
        model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
        session = runtime.InferenceSession(model.SerializeToString())
        compare_with_eager(lambda x: session.run(None, {"x": x / 255})[0] + 1, x)

    @pytest.mark.integration
    def test_opencv_accepts_an_intermediate(self, x):
        cv2 = pytest.importorskip("cv2")
        compare_with_eager(lambda image: cv2.resize(image / 255, (5, 4)) + 1, x.reshape(-1, 14))

    @pytest.mark.integration
    def test_numba_accepts_an_intermediate(self, x):
        @pytest.importorskip("numba").njit
        def get_last_element(a):
            return a[-1]

        compare_with_eager(lambda x: x + np.float32(get_last_element(x / 255)), x)

    def test_random_generator_fills_an_intermediate(self, x):
        def fill_intermediate(x):
            y = x / 255
            pre_write_result = y + 1
            np.random.default_rng(0).random(dtype=np.float32, out=y)
            return pre_write_result, y + 1

        compare_with_eager(fill_intermediate, x)

    def test_memoryview_accepts_an_intermediate(self, x):
        compare_with_eager(lambda x: bytes(memoryview(x / 255)), x)


def shuffle_rows(x):
    np.random.default_rng(0).shuffle(x)
    return x


def test_shuffle_matches_eager():
    rows = np.arange(24.0).reshape(8, 3)
    assert_same_value(cw.fuse(shuffle_rows)(rows.copy()), shuffle_rows(rows.copy()))


@pytest.mark.filterwarnings("ignore:you are shuffling")
def test_shuffle_through_an_alias_matches_eager():
    rows, shuffle_alias = np.arange(24.0).reshape(8, 3), np.random.default_rng(0).shuffle
    expected = shuffle_rows(rows.copy())
    cw.fuse(lambda x: shuffle_alias(x))(rows)
    assert_same_value(rows, expected)


def test_choice_accepts_float32_softmax_probabilities():
    def sample_class_index(logits):
        p = np.exp(logits)
        return np.random.default_rng(0).choice(len(p), p=p / p.sum())

    logits = sample_normal(5000)
    assert cw.fuse(sample_class_index)(logits) == sample_class_index(logits)
