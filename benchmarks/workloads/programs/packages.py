"""Functions of third-party packages, to which `cw.fuse` is applied without any other change."""

import math
from typing import Any

from benchmarks.workloads.inputs import Array
from benchmarks.workloads.programs.program import (
    Program,
    create_rgb_image,
    create_square_matrix,
    create_uniform,
    create_vectors,
)

# The (low, high) ranges of pvlib's inputs: angles in degrees, irradiance in W/m**2, wind in m/s.
ZENITH, AZIMUTH, BEAM, DIFFUSE, AIRMASS = (0, 85), (0, 360), (50, 900), (20, 300), (1, 10)
CELSIUS, WIND, EXTRATERRESTRIAL = (-5, 40), (0, 10), (1320, 1410)
INVERTER_PARAMETERS = {"Paco": 250, "Pdco": 259.5, "Vdco": 40.2, "Pso": 1.77, "Pnt": 0.02,
            "C0": -2.5e-5, "C1": -9e-5, "C2": 6.7e-4, "C3": -0.019}  # fmt: skip


def create_lab_image(size: int, seed: int = 0) -> Array:
    """Return an image in the CIELAB color space."""
    image: Array = create_rgb_image(size, seed) * [40, 30, 30] + [30, -15, -15]
    return image


def to_uint8(image: Array) -> Array:
    return (image * 255).astype("uint8")


def create_features(size: int) -> Array:
    return create_uniform(-3, 5, max(size // 16, 2), 16)


def create_labels_and_scores(size: int) -> tuple[Any, ...]:
    return create_uniform(0, 2, size, seed=1, dtype="int64"), create_uniform(0.01, 0.99, size)


# Maps each "module:function" to a factory of its arguments, which takes the element count.
ARGUMENT_FACTORIES: dict[str, Any] = {
    "skimage.color:rgb2hsv": lambda n: (create_rgb_image(n),),
    "skimage.color:rgb2lab": lambda n: (create_rgb_image(n),),
    "skimage.color:lab2rgb": lambda n: (create_lab_image(n),),
    "skimage.color:deltaE_ciede2000": lambda n: (create_lab_image(n), create_lab_image(n, 1)),
    "skimage.color:deltaE_cmc": lambda n: (create_lab_image(n), create_lab_image(n, 1)),
    "skimage.exposure:adjust_sigmoid": lambda n: (create_square_matrix(n),),
    "skimage.exposure:rescale_intensity": lambda n: (create_square_matrix(n), (0.1, 0.9)),
    "skimage.feature:corner_harris": lambda n: (create_square_matrix(n),),
    "skimage.metrics:structural_similarity": lambda n: (
        to_uint8(create_square_matrix(n)),
        to_uint8(create_square_matrix(n) * 0.9),
    ),
    "skimage.restoration:denoise_tv_chambolle": lambda n: (create_square_matrix(n), 0.1, 0.0, 4),
    "pvlib.atmosphere:get_relative_airmass": lambda n: create_vectors(n, ZENITH),
    "pvlib.clearsky:ineichen": lambda n: create_vectors(n, ZENITH, AIRMASS, (2, 5)),
    "pvlib.clearsky:simplified_solis": lambda n: create_vectors(n, (5, 90), (0.01, 0.4), (0.3, 5)),
    "pvlib.iam:physical": lambda n: create_vectors(n, ZENITH),
    "pvlib.inverter:sandia": lambda n: (
        *create_vectors(n, (25, 50), (0, 300)),
        INVERTER_PARAMETERS,
    ),
    "pvlib.irradiance:aoi": lambda n: (30, 180, *create_vectors(n, ZENITH, AZIMUTH)),
    "pvlib.irradiance:erbs": lambda n: (*create_vectors(n, BEAM, ZENITH), 172),
    "pvlib.irradiance:haydavies": lambda n: (
        *(30, 180),
        *create_vectors(n, DIFFUSE, BEAM, EXTRATERRESTRIAL, ZENITH, AZIMUTH),
    ),
    "pvlib.irradiance:perez": lambda n: (
        *(30, 180),
        *create_vectors(n, DIFFUSE, BEAM, EXTRATERRESTRIAL, ZENITH, AZIMUTH, AIRMASS),
    ),
    "pvlib.pvsystem:calcparams_desoto": lambda n: (
        *create_vectors(n, BEAM, CELSIUS),
        *(0.0045, 2.64, 5.11, 8.2e-10, 382.0, 1.07),
    ),
    "pvlib.temperature:sapm_cell": lambda n: (
        *create_vectors(n, BEAM, CELSIUS, WIND),
        *(-3.47, -0.06, 3),
    ),
    "scipy.stats:circmean": lambda n: create_vectors(n, (0, 3)),
    "scipy.stats:entropy": lambda n: create_vectors(n, (0.1, 1), (0.1, 1)),
    "scipy.stats:gmean": lambda n: create_vectors(n, (0.1, 9)),
    "scipy.stats:lognorm.logpdf": lambda n: (*create_vectors(n, (0.1, 9)), 0.7),
    "scipy.stats:norm.pdf": lambda n: (*create_vectors(n, (-4, 4)), 0.5, 2.0),
    "scipy.stats:skew": lambda n: (create_uniform(0, 2, n) ** 2,),
    "scipy.stats:yeojohnson": lambda n: (*create_vectors(n, (-4, 4)), 0.6),
    "scipy.stats:zscore": lambda n: (create_features(n),),
    "sklearn.metrics:log_loss": create_labels_and_scores,
    "sklearn.metrics:mean_poisson_deviance": lambda n: create_vectors(n, (0, 9), (0.1, 9)),
    "sklearn.metrics:r2_score": lambda n: create_vectors(n, (0, 9), (0, 9)),
    "sklearn.metrics.pairwise:rbf_kernel": lambda n: (create_uniform(0, 1, math.isqrt(n), 8),),
    "sklearn.preprocessing:scale": lambda n: (create_features(n),),
    "sklearn.utils.extmath:softmax": lambda n: (create_features(n),),
}
PROGRAMS = [Program(name, factory, "package") for name, factory in ARGUMENT_FACTORIES.items()]
