import random
import sys
from types import ModuleType

import pytest

from knowsweep.errors import InputError
from knowsweep.graphs.graph import GraphBuilder
from knowsweep.graphs.linking.aliases import AliasLinker
from knowsweep.graphs.linking.mentions import LinkerSettings
from knowsweep.graphs.linking.scispacy import ScispacyLinker
from knowsweep.graphs.linking.semrep import SemRepLinker, read_semrep

NAMES = [
    "WAS",
    "SHE",
    "REST",
    "pain",
    "chest pain",
    "fever",
    "cough",
    "Ménière disease",
    "Crohn's disease",
    "Show",
]
NAMES += ["aspirin", "ALL", "hepatitis A", "pain relief clinic"]


@pytest.fixture(scope="module")
def graph():
    builder = GraphBuilder(None)
    for name in NAMES:
        builder.node(name).name = name
    builder.node("lonely").name = "Fever"
    builder.node("cough").aliases = ["tussis", "pain"]
    builder.edge("aspirin", "treats", "fever")
    return builder.build()


def shown(linker, graph, text):
    return [
        ("-" * each.negated + text[each.start : each.end], graph.ids[each.concept])
        for each in linker([text])[0]
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("She was at rest. All tests show nothing. Was it so?", []),
        ("SHE WAS WELL", []),
        ("A WAS mutation, and ALL.", [("WAS", "WAS"), ("ALL", "ALL")]),
        ("İt is Chest-Pains, then FEVER", [("Chest-Pains", "chest pain"), ("FEVER", "fever")]),
        (
            "Meniere\u2019s disease or Crohn disease",
            [("Meniere\u2019s disease", "Ménière disease"), ("Crohn disease", "Crohn's disease")],
        ),
        ("A sore chest. Pain in Spain, with hepatitis, a tussis", [("Pain", "pain"), ("tussis", "cough")]),
        ("chest pain relief clinic", [("pain relief clinic", "pain relief clinic")]),
        (
            "He denies fever, pain or cough but takes aspirin.",
            [("-fever", "fever"), ("-pain", "pain"), ("-cough", "cough"), ("aspirin", "aspirin")],
        ),
        (
            "No pain. Cough is absent. Not relieved by aspirin",
            [("-pain", "pain"), ("-Cough", "cough"), ("aspirin", "aspirin")],
        ),
    ],
)
def test_aliases(text, expected, graph):
    assert shown(AliasLinker(graph), graph, text) == expected


def test_symbols_that_differ_in_case_link_to_their_own_concepts():
    builder = GraphBuilder(None)
    for name in ("Co", "CO", "ore"):
        builder.node(name).name = name
    builder.edge("Co", "is in", "ore")
    graph = builder.build()
    assert [graph.names[each.concept] for each in AliasLinker(graph)(["CO or Co"])[0]] == ["CO", "Co"]


def test_offsets_hold_among_any_characters(graph):
    draw, linker = random.Random(0), AliasLinker(graph)
    for _ in range(200):
        before = "".join(draw.choices("İßﬁ中😀e\u0301 \n", k=draw.randrange(20)))
        assert shown(linker, graph, f"{before} chest pain {before}") == [("chest pain", "chest pain")]


@pytest.mark.parametrize("offsets", ["", "900|941|"])
def test_semrep_output(offsets, graph, write):
    lines = [
        f"text|{offsets}The ache is a chest ache that ASA helps.",
        "entity|aspirin|Aspirin|phsu|||ASA|||1|1000|931|933",
        "entity|pain|Pain|sosy|||ache||||1000|905|908",
        "entity|C9|Unknown|qlco|||helps||||888|935|939",
        "entity|chest pain|Chest Pain|sosy|||chest ache||||1000|915|924",
        "relation|3|2|aspirin",
    ]
    linker = SemRepLinker(
        graph, read_semrep(write("out.txt", "".join(f"SE|00000000||tx|1|{line}\n" for line in lines)))
    )
    expected = [("ache", "pain"), ("chest ache", "chest pain"), ("-ASA", "aspirin")]
    assert shown(linker, graph, "An ache first.\nThe ache is a  chest ache that ASA helps.") == expected
    with pytest.raises(InputError, match="semrep -F"):
        read_semrep(write("other.txt", "aspirin TREATS pain"))


def test_scispacy_links_come_from_its_component(graph, tmp_path, monkeypatch):
    """Real spaCy, with a stand-in for the component, whose index is a gigabyte."""
    import spacy

    pipeline = spacy.blank("en")
    pipeline.add_pipe("entity_ruler").add_patterns(
        [{"label": "ENTITY", "pattern": each} for each in ("pyrexia", "dog")]
    )
    pipeline.to_disk(tmp_path)
    settings = LinkerSettings(name="scispacy", pipeline=str(tmp_path))
    monkeypatch.setitem(sys.modules, "scispacy.linking", None)
    with pytest.raises(InputError, match="needs scispaCy"):
        ScispacyLinker(graph, settings)

    @spacy.Language.factory("scispacy_linker")
    def component(nlp, name, linker_name: str, threshold: float):
        candidates = {"pyrexia": [("C0", 1.0), ("fever", 0.95)]}
        spacy.tokens.Span.set_extension("kb_ents", getter=lambda span: candidates.get(span.text, []))
        return lambda document: document

    monkeypatch.setitem(sys.modules, "scispacy.linking", ModuleType("scispacy.linking"))
    assert shown(ScispacyLinker(graph, settings), graph, "A dog without pyrexia") == [("-pyrexia", "fever")]
