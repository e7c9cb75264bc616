"""Option pricing, risk measures, bond valuation and a trading strategy."""

from importlib import import_module
from typing import Any

import numpy as np

from benchmarks.workloads.inputs import Array
from benchmarks.workloads.programs.program import (
    Program,
    create_indices,
    create_normal,
    create_uniform,
)

TRADING_DAY_COUNT = 252


def exotic_options(path_count: int, spot: float, rate: float, volatility: float) -> Any:
    """Price Asian, barrier and lookback calls by Monte Carlo with antithetic paths."""
    dt = 1 / 100
    shocks = np.random.default_rng(0).standard_normal((100, path_count))
    shocks = np.concatenate([shocks, -shocks], axis=1)
    log_returns = (rate - 0.5 * volatility**2) * dt + volatility * np.sqrt(dt) * shocks
    paths = spot * np.exp(np.cumsum(log_returns, axis=0))
    asian = np.maximum(paths.mean(axis=0) - spot, 0)
    barrier = np.where((paths > 1.3 * spot).any(axis=0), 0, np.maximum(paths[-1] - spot, 0))
    lookback = paths[-1] - paths.min(axis=0)
    return np.exp(-rate) * np.array([asian.mean(), barrier.mean(), lookback.mean()])


def portfolio_risk(returns: Array, weights: Array) -> tuple[Any, ...]:
    """Return the Sharpe and Sortino ratios, drawdown and expected shortfall of each portfolio."""
    daily = returns @ (weights / weights.sum(axis=1, keepdims=True)).T
    sharpe = np.sqrt(TRADING_DAY_COUNT) * daily.mean(axis=0) / daily.std(axis=0, ddof=1)
    downside = np.sqrt(np.mean(np.minimum(daily, 0) ** 2, axis=0))
    sortino = np.sqrt(TRADING_DAY_COUNT) * daily.mean(axis=0) / downside
    wealth = np.cumprod(1 + daily, axis=0)
    drawdown = (1 - wealth / np.maximum.accumulate(wealth, axis=0)).max(axis=0)
    shortfall = -np.sort(daily, axis=0)[: len(daily) // 20].mean(axis=0)
    return sharpe, sortino, drawdown, shortfall


def create_portfolios(size: int) -> tuple[Array, Array]:
    returns = 0.0004 + 0.02 * create_normal(min(max(size // 4, 40), 1000), 20)
    return returns, create_uniform(0, 1, max(size // 1000, 2), 20, seed=1)


def bond_yields(coupons: Array, maturities: Array, ratings: Array) -> tuple[Any, ...]:
    """Return the price, yield to maturity and duration of bonds with annual coupons."""
    tenors = np.array([0.25, 0.5, 1, 2, 3, 5, 7, 10, 20])
    zero_rates = np.array([4.8, 4.7, 4.5, 4.2, 4.1, 4.0, 4.1, 4.2, 4.5]) / 100
    spreads = np.array([0.002, 0.004, 0.008, 0.015, 0.03, 0.05])
    times = maturities[:, None] - np.arange(20)
    cash_flows = np.where(times > 0, coupons[:, None], 0)
    cash_flows[:, 0] += 100
    rates = np.interp(times, tenors, zero_rates) + spreads[ratings][:, None]
    prices = np.sum(cash_flows * np.exp(-rates * times), axis=1)
    yields = np.full(len(prices), 0.05)
    for _ in range(3):
        present_values = cash_flows / (1 + yields[:, None]) ** times
        durations = np.sum(times * present_values, axis=1) / (1 + yields)
        yields += (present_values.sum(axis=1) - prices) / durations
    return prices, yields, durations / prices


def create_bonds(size: int) -> tuple[Array, ...]:
    count = max(size // 30, 2)
    maturities = create_uniform(0.5, 20, count, seed=1)
    return create_uniform(1, 8, count), maturities, create_indices(6, count, seed=2)


def momentum_backtest(prices: Any) -> tuple[Any, Any]:
    """Return the equity curve and turnover of a long-short strategy on a DataFrame of prices."""
    returns = prices / prices.shift(1) - 1
    momentum = np.log(prices / prices.shift(20)) / returns.std()
    scores = momentum.sub(momentum.mean(axis=1), axis=0).div(momentum.std(axis=1), axis=0)
    scores = scores.clip(-2, 2)
    weights = scores.div(scores.abs().sum(axis=1), axis=0).fillna(0)
    turnover = (weights - weights.shift(1)).abs().sum(axis=1)
    profit = (weights.shift(1) * returns).sum(axis=1) - 0.0005 * turnover
    return (1 + profit).cumprod(), turnover.mean()


def create_price_table(size: int) -> tuple[Any]:
    day_count = min(max(size // 4, 30), 2500)
    log_returns = 0.02 * create_normal(day_count, max(size // day_count, 4))
    return (import_module("pandas").DataFrame(100 * np.exp(log_returns.cumsum(axis=0))),)


PROGRAMS = [
    Program(exotic_options, lambda n: (max(n // 100, 1), 100.0, 0.03, 0.2)),
    Program(portfolio_risk, create_portfolios),
    Program(bond_yields, create_bonds),
    Program(momentum_backtest, create_price_table, required_modules=("pandas",)),
]
