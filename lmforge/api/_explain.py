"""Explain a build's score for one query."""

from pathlib import Path

from lmforge.builds.folder import BuildDir
from lmforge.workflows import explain as explain_workflow
from lmforge.workflows.explain import QueryExplanation


def explain_query(build: Path | str, text: str, against: str | None = None) -> QueryExplanation:
    """Return each token's readings, n-gram, back-off and sources, as a build scores a query.

    Args:
        build: A build folder.
        text: The query, as it is typed.
        against: A rival text, such as what the recogniser wrote instead.

    Returns:
        Costs in nats, and with `against`, the stretches where the two texts' costs part.

    Raises:
        InputError: The normaliser drops one of the texts.
        ArtifactError: The build is missing or damaged.
    """
    return explain_workflow.explain_query(BuildDir(build), text, against)
