"""Map the columns of an acoustic model's output to the tokens of a graph."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from lmforge.core.errors import InputError
from lmforge.decode.emissions import Emissions, make_emissions
from lmforge.graph.tokens.inventory import Inventory, get_graph_tokens
from lmforge.graph.tokens.token_table import TokenTable

_MAX_EXTRA_TOKENS = 8  # such as <unk> and SIL, which a model may have beside a phone set's


class ColumnMap(NamedTuple):
    """The map from an acoustic model's output columns to the tokens of a graph.

    Attributes:
        inventory: What the graph is built over.
        names: The token of each column.
        columns: The column of each of the graph's tokens, blank first. A token that the model
            lacks has the column after the last.
        tag_columns: The columns of tags that are not spoken, which count as the blank.
    """

    inventory: Inventory
    names: Sequence[str]
    columns: Sequence[int]
    tag_columns: Sequence[int] = ()

    def make_emissions(self, posteriors: NDArray[Any]) -> Emissions:
        """Convert the model's probabilities, log-probabilities or logits to the graph's costs.

        Raises:
            InputError: The type or the shape is wrong, or a frame is not a distribution.
        """
        return make_emissions(posteriors, len(self.names), self.columns, self.tag_columns)


def map_columns(inventory: Inventory, listed: TokenTable | None = None) -> ColumnMap:
    """Map an acoustic model's columns to the tokens of a graph.

    Args:
        inventory: A phone set, or the model's own token table.
        listed: For a phone set, the model's own order of it. By default, the graph's order.

    Returns:
        The map.

    Raises:
        InputError: Too many of the listed tokens are not in the phone set.
    """
    if isinstance(inventory, TokenTable):
        columns = inventory.columns.tolist()
        return ColumnMap(inventory, inventory.tokens, columns, inventory.tag_columns)
    tokens = get_graph_tokens(inventory)
    if listed is None:
        return ColumnMap(inventory, tokens, range(len(tokens)))
    column_of = {token: column for column, token in enumerate(listed.tokens)}
    extra = sorted(column_of.keys() - {*tokens, listed.tokens[listed.blank]})
    if len(extra) > _MAX_EXTRA_TOKENS:
        raise InputError(
            f"these are not the units of the phone set {inventory.name}, "
            f"which lacks {' '.join(extra[:5])} and {len(extra) - 5:,} more"
        )
    absent = len(listed.tokens)
    columns = [listed.blank, *(column_of.get(token, absent) for token in tokens[1:])]
    return ColumnMap(inventory, listed.tokens, columns)
