"""Tiles the curves against steps of a comparison's report into one picture for the docs.

python benches/curves.py runs/mujoco/report.html > docs/comparison.svg
"""

import re
import sys
from pathlib import Path

COLUMNS, WIDTH, HEIGHT = 3, 480, 330


def main() -> None:
    page = Path(sys.argv[1]).read_text(encoding="utf-8")
    charts = re.findall(r"<h3>(.*?)</h3>.*?(<svg.*?</svg>)", page, re.DOTALL)
    keys = dict(re.findall(r'border-color: (rgb\(.*?\))">(.*?)</span>', page))
    legend = "".join(
        f'<text x="100" y="{100 + 40 * row}" fill="{colour}">{name}</text>'
        for row, (colour, name) in enumerate(keys.items())
    )
    tiles = [f'<text x="70" y="24">{task}</text><g transform="translate(0 26)">{chart}</g>' for task, chart in charts]
    size = f"0 0 {COLUMNS * WIDTH} {(len(tiles) // COLUMNS + 1) * HEIGHT}"
    print(f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{size}" font-family="sans-serif" font-size="20">')
    print('<rect width="100%" height="100%" fill="white"/>')
    for index, tile in enumerate([*tiles, legend]):
        print(f'<g transform="translate({index % COLUMNS * WIDTH} {index // COLUMNS * HEIGHT})">{tile}</g>')
    print("</svg>")


if __name__ == "__main__":
    main()
