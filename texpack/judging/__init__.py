"""Decides whether numbers are right, for checks of dumps, sweeps, traces, pages and replays."""
