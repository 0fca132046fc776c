"""Small real builds, made in this process so that they share its loaded tables."""

from lmforge.api._build import build


def built(folder, recipe):
    (folder / "recipe.toml").write_text(f"{recipe}[evaluate]\ndecode = 0\n", encoding="utf-8")
    build(folder / "recipe.toml", folder / "built", work=folder / "work")
    return folder / "built"
