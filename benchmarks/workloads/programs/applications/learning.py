"""Clustering, classification, embeddings and a convolutional network."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.workloads.inputs import Array
from benchmarks.workloads.programs.program import (
    Program,
    create_indices,
    create_normal,
    create_uniform,
)


def kmeans(points: Array, cluster_count: int) -> tuple[Any, ...]:
    """Run Lloyd's algorithm, with the first points as the initial centers."""
    centers = points[:cluster_count].copy()
    for _ in range(2):
        distances = ((points[:, None, :] - centers[None, :, :]) ** 2).sum(axis=2)
        labels = distances.argmin(axis=1)
        centers = np.array([points[labels == k].mean(axis=0) for k in range(cluster_count)])
    inertia = ((points - centers[labels]) ** 2).sum()
    return centers, labels, inertia


def gaussian_mixture(points: Array, means: Array) -> tuple[Any, ...]:
    """Fit a Gaussian mixture with diagonal covariances by expectation maximization."""
    variances = np.ones_like(means)
    weights = np.full(len(means), 1 / len(means))
    for _ in range(3):
        offsets = points[:, None, :] - means
        log_density = -0.5 * np.sum(offsets**2 / variances + np.log(2 * np.pi * variances), axis=2)
        log_joint = log_density + np.log(weights)
        peak = log_joint.max(axis=1, keepdims=True)
        log_evidence = peak + np.log(np.exp(log_joint - peak).sum(axis=1, keepdims=True))
        responsibilities = np.exp(log_joint - log_evidence)
        totals = responsibilities.sum(axis=0)
        weights = totals / len(points)
        means = responsibilities.T @ points / totals[:, None]
        variances = responsibilities.T @ points**2 / totals[:, None] - means**2 + 1e-3
    return weights, means, variances, log_evidence.mean()


def nearest_neighbors(train: Array, targets: Array, queries: Array, neighbor_count: int) -> Any:
    """Predict by inverse-distance weighting of the nearest training points."""
    mean, std = train.mean(axis=0), train.std(axis=0)
    train, queries = (train - mean) / std, (queries - mean) / std
    squared = (queries**2).sum(axis=1)[:, None] - 2 * queries @ train.T + (train**2).sum(axis=1)
    distances = np.sqrt(np.maximum(squared, 0))
    nearest = np.argpartition(distances, neighbor_count, axis=1)[:, :neighbor_count]
    weights = 1 / (np.take_along_axis(distances, nearest, axis=1) + 1e-6)
    return np.average(targets[nearest], axis=1, weights=weights)


def skip_gram(
    inputs: Array, outputs: Array, centers: Array, contexts: Array, negatives: Array
) -> Any:
    """Update word embeddings in place by one step of skip-gram with negative sampling."""
    center, context, negative = inputs[centers], outputs[contexts], outputs[negatives]
    positive_score = 1 / (1 + np.exp(-np.einsum("ij,ij->i", center, context)))
    negative_score = 1 / (1 + np.exp(-np.einsum("ij,ikj->ik", center, negative)))
    loss = -np.log(positive_score + 1e-7).mean() - np.log(1 - negative_score + 1e-7).sum(1).mean()
    positive_error = (positive_score - 1)[:, None]
    center_gradient = positive_error * context + np.einsum("ik,ikj->ij", negative_score, negative)
    np.add.at(inputs, centers, -0.01 * center_gradient)
    np.add.at(outputs, contexts, -0.01 * positive_error * center)
    np.add.at(outputs, negatives, -0.01 * negative_score[:, :, None] * center[:, None, :])
    return loss


def create_skip_gram_batch(size: int) -> tuple[Array, ...]:
    pair_count, word_count = max(size // 128, 2), max(size // 50, 8)
    return (
        create_uniform(-0.1, 0.1, word_count, 32, dtype="float32"),
        create_uniform(-0.1, 0.1, word_count, 32, seed=1, dtype="float32"),
        create_indices(word_count, pair_count, seed=2),
        create_indices(word_count, pair_count, seed=3),
        create_indices(word_count, pair_count, 4, seed=4),
    )


def convolutional_network(images: Array, filters: list[Array], dense: Array) -> Any:
    """Classify NHWC images with blocks of convolution, batch norm, ReLU and max pooling."""
    x = images
    for kernel in filters:
        padded = np.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)))
        patches = sliding_window_view(padded, (3, 3), axis=(1, 2))
        x = np.tensordot(patches, kernel, axes=3)
        x = (x - x.mean(axis=(0, 1, 2))) / np.sqrt(x.var(axis=(0, 1, 2)) + 1e-5)
        x = np.maximum(x, 0)
        batch, height, width, channels = x.shape
        x = x.reshape(batch, height // 2, 2, width // 2, 2, channels).max(axis=(2, 4))
    logits = x.mean(axis=(1, 2)) @ dense
    probabilities = np.exp(logits - logits.max(axis=1, keepdims=True))
    return probabilities / probabilities.sum(axis=1, keepdims=True)


def create_network_inputs(size: int) -> tuple[Any, ...]:
    images = create_uniform(0, 1, max(size // 16384, 1), 32, 32, 3, dtype="float32")
    filters = [
        create_uniform(-0.3, 0.3, 3, 3, 3, 16, seed=1, dtype="float32"),
        create_uniform(-0.1, 0.1, 16, 3, 3, 32, seed=2, dtype="float32"),
    ]
    return images, filters, create_uniform(-1, 1, 32, 10, seed=3, dtype="float32")


def boosted_stumps(features: Array, labels: Array, edges: Array) -> Any:
    """Return the logits after histogram-based gradient boosting with trees of depth 1."""
    binned = np.digitize(features, edges)
    logits = np.zeros(len(labels))
    for _ in range(3):
        probabilities = 1 / (1 + np.exp(-logits))
        gradients, hessians = probabilities - labels, probabilities * (1 - probabilities)
        left_g = np.array([np.bincount(b, gradients, len(edges) + 1) for b in binned.T]).cumsum(1)
        left_h = np.array([np.bincount(b, hessians, len(edges) + 1) for b in binned.T]).cumsum(1)
        right_g, right_h = left_g[:, -1:] - left_g, left_h[:, -1:] - left_h
        gains = left_g**2 / (left_h + 1) + right_g**2 / (right_h + 1)
        split = np.unravel_index(gains.argmax(), gains.shape)
        left_value = -left_g[split] / (left_h[split] + 1)
        right_value = -right_g[split] / (right_h[split] + 1)
        logits += 0.3 * np.where(binned[:, split[0]] <= split[1], left_value, right_value)
    return logits


def create_boosting_inputs(size: int) -> tuple[Array, ...]:
    features = create_normal(max(size // 8, 64), 8)
    labels = features[:, 0] + features[:, 3] * features[:, 5] > 0
    return features, labels.astype(np.float64), np.linspace(-2.5, 2.5, 63)


PROGRAMS = [
    Program(kmeans, lambda n: (create_normal(max(n // 24, 32), 8), 12)),
    Program(
        gaussian_mixture,
        lambda n: (create_normal(max(n // 20, 32), 4), create_normal(5, 4, seed=1)),
    ),
    Program(
        nearest_neighbors,
        lambda n: (
            create_normal(max(n // 250, 16), 10),
            create_normal(max(n // 250, 16), seed=1),
            create_normal(max(n // 2000, 4), 10, seed=2),
            5,
        ),
    ),
    Program(skip_gram, create_skip_gram_batch),
    Program(convolutional_network, create_network_inputs),
    Program(boosted_stumps, create_boosting_inputs),
]
