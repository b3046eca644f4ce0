"""Slow, literal versions of the thesis' formulas, which share no code with the package."""

import math

import numpy as np

POWER = {"absolute_error": 1, "squared_error": 2, "huber": 2}


def base(residual, loss):
    if loss == "absolute_error":
        return abs(residual)
    if loss == "squared_error":
        return residual**2
    return residual**2 / 2 if abs(residual) <= 1 else abs(residual) - 0.5


def moments(points, weight):
    mean = np.average(points, axis=0, weights=weight)
    return mean, np.sqrt(np.average((points - mean) ** 2, axis=0, weights=weight))


def corrected_loss(X, y, y_pred, k=20, max_ratio=4.0, loss="absolute_error", weight=None):
    weight = np.ones(len(y)) if weight is None else np.asarray(weight, dtype=float)
    mean, scale = moments(np.column_stack([X, y]), weight)
    true = (np.column_stack([X, y]) - mean) / scale
    predicted = (np.column_stack([X, y_pred]) - mean) / scale
    total = 0.0
    for i in range(len(y)):
        ratio = 1.0
        if k:
            others = [j for j in range(len(y)) if j != i and weight[j] > 0]
            nearest = sorted(others, key=lambda j, i=i: math.dist(true[i], true[j]))[:k]
            centroid = np.average(true[nearest], axis=0, weights=weight[nearest])
            radius = math.dist(true[i], centroid)
            if radius >= 1e-6:
                ratio = min(math.dist(predicted[i], centroid) / radius, max_ratio)
        total += weight[i] * base(true[i, -1] - predicted[i, -1], loss) * ratio
    return total / weight.sum() * scale[-1] ** POWER[loss]


def scores(train, test, loss="absolute_error", train_weight=None, test_weight=None):
    """Score (X, y, y_pred) of the test rows against those of the training rows."""
    mean, scale = moments(np.column_stack(train[:2]), train_weight)
    z_train, z_test = ((np.column_stack(rows[:2]) - mean) / scale for rows in (train, test))
    l_train, l_test = (
        np.array([base((y - p) / scale[-1], loss) for y, p in zip(*rows[1:], strict=True)])
        for rows in (train, test)
    )
    p_star = []
    for l_0, z_0 in zip(l_test, z_test, strict=True):
        terms = [
            math.exp(-abs(l_0 - l_i) / (1 + math.dist(z_0, z_i)))
            for l_i, z_i in zip(l_train, z_train, strict=True)
        ]
        p_star.append(np.average(terms, weights=train_weight))
    unit = scale[-1] ** POWER[loss]
    train_error = np.average(l_train, weights=train_weight) * unit
    test_error = np.average(l_test, weights=test_weight) * unit
    probability = np.average(p_star, weights=test_weight)
    adjusted_error = np.average(l_test * p_star, weights=test_weight) * unit
    return {
        "train_error": train_error,
        "test_error": test_error,
        "gap": test_error - train_error,
        "adjusted_error": adjusted_error,
        "weighted_error": (test_error + adjusted_error) / (1 + probability),
        "probability": probability,
        "generalization": train_error - adjusted_error,
        "row_probabilities": np.array(p_star),
    }
