"""Cobaya's generic BAO likelihood, for a run that must work from any directory."""

from cobaya.likelihoods.bao.generic import generic


class InlineBAO(generic):
    """`bao.generic`, with its rows in the run itself instead of in a file."""

    install_options = {}  # noqa: RUF012 (Cobaya's attribute: there is nothing to download)
    data: list[list[float | str]] | None
