"""Reading a report back."""

import base64
from html.parser import HTMLParser
from xml.etree import ElementTree


class Page(HTMLParser):
    """Each panel's table or picture, by its title."""

    def __init__(self, html):
        super().__init__()
        self.panels, self.tags, self.text, self._open = [], [], "", None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self._open = tag
        if tag in ("figure", "h2"):
            self.panels.append({"title": "", "rows": []})
        elif tag == "tr":
            self.panels[-1]["rows"].append([])
        elif tag in ("td", "th"):
            self.panels[-1]["rows"][-1].append("")
        elif tag == "img":
            self.panels[-1]["picture"] = base64.b64decode(dict(attributes)["src"].partition(",")[2])

    def handle_endtag(self, tag):
        self._open = None

    def handle_data(self, text):
        self.text += text
        if self._open == "figcaption":
            self.panels[-1]["title"] += text
        elif self._open in ("td", "th"):
            self.panels[-1]["rows"][-1][-1] += text

    def __getitem__(self, title):
        return next(panel for panel in self.panels if panel["title"].startswith(title))

    def labels(self, title):
        return list(ElementTree.fromstring(self[title]["picture"]).itertext())


def page_of(file):
    return Page(file.read_text())
