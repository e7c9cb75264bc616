"""Terrain, remote sensing, weather and climate analyses."""

from importlib import import_module
from typing import Any

import numpy as np

from benchmarks.workloads.inputs import Array
from benchmarks.workloads.programs.program import (
    Program,
    create_indices,
    create_normal,
    create_square_matrix,
    create_uniform,
    get_side_length,
)


def shaded_relief(elevation: Array, cell_size: float, azimuth: float, altitude: float) -> Any:
    """Return an RGB map that multiplies a hypsometric tint by the hillshade."""
    dy, dx = np.gradient(elevation, cell_size)
    slope, aspect = np.arctan(np.hypot(dx, dy)), np.arctan2(-dx, dy)
    zenith, direction = np.radians(90 - altitude), np.radians(azimuth)
    shade = np.cos(zenith) * np.cos(slope)
    shade += np.sin(zenith) * np.sin(slope) * np.cos(direction - aspect)
    height = (elevation - elevation.min()) / np.ptp(elevation)
    stops = [0, 0.3, 0.7, 1]
    red = np.interp(height, stops, [0.2, 0.6, 0.5, 1])
    green = np.interp(height, stops, [0.5, 0.7, 0.4, 1])
    blue = np.interp(height, stops, [0.2, 0.3, 0.3, 1])
    return np.dstack([red, green, blue]) * np.clip(shade, 0, 1)[:, :, np.newaxis]


def vegetation_zones(bands: Array, scene_classes: Array, zones: Array) -> tuple[Any, ...]:
    """Return the mean and deviation of cloud-free NDVI in each zone, and a class histogram."""
    reflectance = bands.astype(np.float32) / 10000
    red, infrared = reflectance[0], reflectance[1]
    ndvi = (infrared - red) / (infrared + red + 1e-6)
    ndvi[np.isin(scene_classes, [3, 8, 9, 10])] = np.nan
    is_valid = ~np.isnan(ndvi)
    values, labels = ndvi[is_valid], zones[is_valid]
    counts = np.maximum(np.bincount(labels), 1)
    means = np.bincount(labels, weights=values) / counts
    deviations = np.sqrt(np.bincount(labels, weights=(values - means[labels]) ** 2) / counts)
    classes = np.digitize(values, [0, 0.2, 0.4, 0.6])
    return means, deviations, np.bincount(classes, minlength=5), np.nanmean(ndvi)


def create_satellite_scene(size: int) -> tuple[Array, ...]:
    side = get_side_length(size)
    bands = create_uniform(100, 6000, 2, side, side, dtype="uint16")
    y, x = np.indices((side, side)) * 12 // side
    return bands, create_indices(12, side, side, seed=1).astype(np.uint8), 12 * y + x


def wind_resource(u: Array, v: Array, celsius: Array) -> tuple[Any, ...]:
    """Return the wind rose, capacity factor and speed percentiles of a turbine site."""
    speed = np.sqrt(u**2 + v**2) * (100 / 10) ** 0.14
    direction = (270 - np.degrees(np.arctan2(v, u))) % 360
    rose, _, _ = np.histogram2d(direction, speed, [np.arange(0, 361, 30), [0, 3, 6, 9, 12, 50]])
    density = 101325 / (287.05 * (celsius + 273.15))
    corrected = speed * (density / 1.225) ** (1 / 3)
    curve_speeds = np.arange(0, 25.5, 0.5)
    curve_power = np.clip((curve_speeds**3 - 27) / (12**3 - 27), 0, 1)
    power = np.interp(corrected, curve_speeds, curve_power, right=0)
    return rose / rose.sum(), power.mean(), np.percentile(speed, [10, 50, 90])


def create_wind_series(size: int) -> tuple[Array, ...]:
    u, v, celsius = 5 * create_normal(3, max(size // 2, 8))
    return u + 2, v, celsius + 10


def climate_anomalies(kelvin: Any, humidity: Any) -> tuple[Any, ...]:
    """Return statistics of the apparent temperature, for DataArrays over (time, lat, lon)."""
    celsius = kelvin - 273.15
    vapor_pressure = humidity / 100 * 6.105 * np.exp(17.27 * celsius / (237.7 + celsius))
    apparent = celsius + 0.33 * vapor_pressure - 4
    anomaly = apparent - apparent.mean("time")
    standardized = anomaly / apparent.std("time")
    weights = np.cos(np.deg2rad(kelvin.lat))
    global_mean = (anomaly * weights).mean(("lat", "lon")) / weights.mean()
    return global_mean, (standardized > 1.5).mean("time"), anomaly.where(anomaly > 0).mean("time")


def create_climate_fields(size: int) -> tuple[Any, ...]:
    side = get_side_length(size // 120)
    coordinates = {
        "time": np.arange(120),
        "lat": np.linspace(-80, 80, side),
        "lon": np.linspace(0, 360, side, endpoint=False),
    }
    data_array = import_module("xarray").DataArray
    kelvin = data_array(create_uniform(270, 310, 120, side, side), coordinates)
    return kelvin, data_array(create_uniform(10, 100, 120, side, side, seed=1), coordinates)


PROGRAMS = [
    Program(shaded_relief, lambda n: (100 * create_square_matrix(n // 2), 30.0, 315.0, 45.0)),
    Program(vegetation_zones, create_satellite_scene),
    Program(wind_resource, create_wind_series),
    Program(climate_anomalies, create_climate_fields, required_modules=("xarray",)),
]
