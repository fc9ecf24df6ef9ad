"""Make the search work in a manual that is opened from disk, with no network.

The theme searches in a web worker, which a browser will not load from a file. The theme's own remedy is a script from
another host. Ours carries the worker's source in an ordinary script, and starts it from memory.
"""

import json
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.plugins import event_priority

SCRIPT = "assets/javascripts/search-from-disk.js"
TEMPLATE = """if (location.protocol === "file:") {
  const url = URL.createObjectURL(new Blob([SOURCE], { type: "text/javascript" }));
  window.Worker = class extends Worker {
    constructor() {
      super(url);
    }
  };
}
"""


@event_priority(-100)  # After the offline plugin has added its script.
def on_config(config: MkDocsConfig) -> None:
    config.extra["polyfills"] = [SCRIPT]


def on_post_build(config: MkDocsConfig) -> None:
    site = Path(config.site_dir)
    (worker,) = site.glob("assets/javascripts/workers/search.*.min.js")
    (site / SCRIPT).write_text(TEMPLATE.replace("SOURCE", json.dumps(worker.read_text("utf-8"))), "utf-8")
