"""One small graph, written in every format."""

import gzip
import json
from compression import zstd

import pytest

from knowsweep.errors import InputError
from knowsweep.graphs.sources import GraphSettings, read_graph

ASPIRIN, HEADACHE, MENIERE = "Aspirin", "Headache", "Ménière disease"


def read(format, path, **settings):
    graph = read_graph(GraphSettings(name="own", format=format, path=path, **settings))
    edges = {
        (graph.names[head], graph.relations[kind], graph.names[tail]) for head, kind, tail in graph.edges
    }
    assert len(edges) == len(graph.edges)
    return edges, {name: each for name, each in zip(graph.names, graph.aliases, strict=True) if each}


def rrf(*rows):
    return "".join("|".join(row) + "|\r\n" for row in rows)


def atom(concept, name, language="ENG", status="S", suppress="N"):
    return [
        concept,
        language,
        status,
        "L1",
        "PF",
        "S1",
        "Y",
        "A1",
        "",
        "",
        "",
        "MSH",
        "MH",
        "D1",
        name,
        "0",
        suppress,
        "",
    ]


def related(first, second, coarse, fine="", suppress="N"):
    return [
        first,
        "A1",
        "AUI",
        coarse,
        second,
        "A2",
        "AUI",
        fine,
        "R1",
        "",
        "MSH",
        "MSH",
        "",
        "",
        suppress,
        "",
    ]


def test_umls(write):
    names = [atom("C1", 'ASA "plain'), atom("C1", ASPIRIN, status="P"), atom("C1", "Aspirine", "FRE")]
    names += [atom("C2", HEADACHE), atom("C2", "Old term", suppress="O"), atom("C3", "Maladie", "FRE")]
    write("META/MRCONSO.RRF", rrf(*names))
    rows = [related("C2", "C1", "RO", "may_treat")] * 2 + [
        related("C1", "C2", "RO"),
        related("C1", "C1", "SY"),
    ]
    path = write(
        "META/MRREL.RRF", rrf(*rows, related("C1", "C3", "RB"), related("C1", "C2", "RN", suppress="Y"))
    )
    edges, aliases = read("umls", path.parent)
    assert edges == {(ASPIRIN, "may_treat", HEADACHE), (HEADACHE, "RO", ASPIRIN)}
    assert aliases == {ASPIRIN: ['ASA "plain']}
    path.write_text("C1|A1|AUI\n")
    with pytest.raises(InputError, match="row 1: has 3 fields, not 16"):
        read("umls", path.parent)


def test_semmeddb(tmp_path):
    rows = [
        r'"1","2","3","TREATS","C1|99","Aspirin|ASA","phsu","1","C2","Head\"ache, mild","sosy","1",\N,\N,\N',
        r'"2","2","3","NEG_CAUSES","C1","Aspirin","phsu","1","C3","Gout","dsyn","1",\N,\N,\N',
    ]
    (path := tmp_path / "semmedVER43_R_PREDICATION.csv.gz").write_bytes(
        gzip.compress("\n".join(rows).encode())
    )
    expected = {(ASPIRIN, "TREATS", 'Head"ache, mild')}, {ASPIRIN: ["ASA"]}
    assert read("semmeddb", path) == read("semmeddb", tmp_path) == expected


def test_hetionet_keeps_nodes_that_share_a_name_apart(write, tmp_path):
    nodes = [("C::1", ASPIRIN, "Compound"), ("S::1", HEADACHE, "Symptom"), ("E::1", HEADACHE, "Side Effect")]
    write("hetionet-v1.0-nodes.tsv", "\n".join(map("\t".join, [("id", "name", "kind"), *nodes])))
    write("metaedges.tsv", "metaedge\tabbreviation\nCompound - causes - Side Effect\tCcSE\n")
    edges = b"source\tmetaedge\ttarget\nC::1\tCcSE\tE::1\n"
    (tmp_path / "hetionet-v1.0-edges.sif.gz").write_bytes(gzip.compress(edges))
    graph = read_graph(GraphSettings(name="own", format="hetionet", path=tmp_path))
    assert graph.relations == ["compound_causes_side_effect"] and len(graph.ids) == 3
    assert graph.kinds[graph.edges[0, 2]] == "Side Effect"
    (tmp_path / "hetionet-v1.0-edges.sif.gz").write_bytes(gzip.compress(edges + b"C::1\tCcSE\tE::2\n"))
    with pytest.raises(InputError, match="row 3, field target: E::2 is no id"):
        read("hetionet", tmp_path)


def test_the_disease_graph(write, tmp_path):
    write("ddb_names.json", json.dumps({"ASA": ["1", "0"], ASPIRIN: ["1", "1"], HEADACHE: ["2", "1"]}))
    write("ddb_relas.json", json.dumps({"0": ["1", "2", "233"]}))
    assert read("ddb", tmp_path) == ({(ASPIRIN, "may_treat", HEADACHE)}, {ASPIRIN: ["ASA"]})


def test_obo(write):
    terms = [
        f'id: X:1\nname: {MENIERE}\nsynonym: "the \\"hydrops\\"" EXACT []\nsynonym: "ear trouble" BROAD []\n'
        "is_a: X:2 ! ear disease\nrelationship: causes X:3\nis_a: OTHER:1",
        "id: X:2\nname: ear disease",
        f"id: X:3\nname: {HEADACHE}",
        "id: X:4\nname: gone\nis_obsolete: true\nis_a: X:2",
    ]
    path = write(
        "x.obo", "format-version: 1.2\nontology: x\n" + "".join(f"\n[Term]\n{each}\n" for each in terms)
    )
    assert read("obo", path) == (
        {(MENIERE, "is_a", "ear disease"), (MENIERE, "causes", HEADACHE)},
        {MENIERE: ['the "hydrops"']},
    )


def test_triples_as_people_save_them(write):
    text = (
        f"My graph\r\n\r\nSubject; Predicate ;OBJECT\r\n{ASPIRIN};treats;{HEADACHE}\r\n;;\r\n"
        f"{MENIERE};Causes; headache\r\nNA;treats;007\r\n"
    )
    path = write("g.csv", text, "utf-8-sig")
    expected = {(ASPIRIN, "treats", HEADACHE), ("NA", "treats", "007"), (MENIERE, "causes", HEADACHE)}
    assert read("triples", path)[0] == expected
    assert read("triples", path, relations=["causes"])[0] == {(MENIERE, "causes", HEADACHE)}
    with pytest.raises(InputError, match=r"has no treat\. Did you mean treats"):
        read("triples", path, relations=["treat"])


@pytest.mark.parametrize(
    "lines",
    [
        ['1\t2\t3\tTREATS\tC1\t"ASA" plain\tphsu\t1\tC2\tAche, mild\tsosy\t1\t\\N'],
        [
            "OBJECT_CUI\tOBJECT_NAME\tOBJECT_SEMTYPE\tPREDICATE\tSUBJECT_CUI\tSUBJECT_NAME\tSUBJECT_SEMTYPE",
            'C2\tAche, mild\tsosy\tTREATS\tC1\t"ASA" plain\tphsu',
        ],
    ],
)
def test_semmeddb_with_tabs(lines, tmp_path):
    (tmp_path / "predication.tsv.zst").write_bytes(zstd.compress("\n".join(lines).encode()))
    assert read("semmeddb", tmp_path)[0] == {('"ASA" plain', "TREATS", "Ache, mild")}


@pytest.mark.parametrize(
    ("one", "other", "concepts"),
    [
        ("CO", "Co", 2),
        ("CO poisoning", "Co poisoning", 2),
        ("TP53", "Tp53", 2),
        ("Gout", "gout", 1),
        ("Ménière's disease", "Me\u0301nie\u0300re\u2019s\u00a0disease", 1),
        ("HEART FAILURE", "Heart  failure", 1),
        ("COVID-19", "Covid-19", 1),
    ],
)
def test_case_tells_only_symbols_apart(one, other, concepts, write, capsys):
    path = write("g.csv", f"head,relation,tail\n{one},causes,x\n{other},Causes.,x")
    assert len(read("triples", path)[0]) == concepts
    assert (f"different concepts: {one} and {other}" in capsys.readouterr().err) == (concepts == 2)


def test_primekg_keeps_nodes_that_share_a_name_or_an_id_apart(write):
    header = (
        "relation,display_relation,x_index,x_id,x_type,x_name,x_source,y_index,y_id,y_type,y_name,y_source"
    )
    rows = [
        "r,r,0,7,drug,Aspirin,DrugBank,1,7,disease,gout,MONDO",
        "r,r,0,7,drug,Aspirin,DrugBank,2,9,effect,gout,HPO",
    ]
    graph = read_graph(
        GraphSettings(name="own", format="triples", path=write("kg.csv", "\n".join([header, *rows])))
    )
    assert (graph.names, graph.kinds) == (["Aspirin", "gout", "gout"], ["drug", "disease", "effect"])
    assert graph.edges.tolist() == [[0, 0, 1], [0, 0, 2]]


def test_a_source_beside_a_head_is_no_head_and_a_negated_edge_no_edge(write, write_rows, capsys):
    path = write("g.csv", "source,head,relation,tail,negated\nPubMed,a,treats,b,\nPubMed,a,causes,b,TRUE")
    assert read("triples", path)[0] == {("a", "treats", "b")}
    assert "not read: source" in capsys.readouterr().err
    edge = {"relation": "treats", "tail": "b", "source": "PubMed"}
    with pytest.raises(InputError, match="row 2, field head: missing"):
        read("triples", write_rows([edge | {"head": "a"}, edge]))


def test_graphs_merge_by_name_or_alias_but_not_by_abbreviation(write):
    write("a/nodes.csv", "id,name,aliases\n1,Pyrexia,fever\n2,Aortic stenosis,AS\n3,Syncope,collapse\n")
    first = write("a/edges.csv", "head,relation,tail\n2,causes,3\n2,causes,1\n").parent
    write(
        "b/nodes.csv",
        "id,name,aliases\n1,FEVER pattern,\n2,Fever,\n3,AS,\n4,Atelectasis,collapse\n5,Faint,syncope\n",
    )
    second = write("b/edges.csv", "head,relation,tail\n3,causes,2\n4,causes,5\n").parent
    edges, aliases = read(
        "triples", first, merged={"b": GraphSettings(name="b", format="triples", path=second)}
    )
    assert {(head, tail) for head, _, tail in edges} == {
        ("Aortic stenosis", "Syncope"),
        ("Aortic stenosis", "Pyrexia"),
        ("AS", "Pyrexia"),
        ("Atelectasis", "Syncope"),
    }
    assert "Faint" in aliases["Syncope"]


def test_hpo_joins_a_disease_by_its_name_and_leaves_out_what_it_lacks(write):
    write(
        "hpo/hp.obo",
        "ontology: hp\n\n[Term]\nid: HP:1\nname: Tall stature\n\n[Term]\nid: HP:2\nname: Obesity\n",
    )
    rows = [
        "OMIM:1\tMarfan syndrome\t\tHP:1\tP",
        "ORPHA:2\tMarfan Syndrome\t\tHP:1\tP",
        "OMIM:1\tMarfan syndrome\tNOT\tHP:2\tP",
    ]
    file = write(
        "hpo/phenotype.hpoa",
        "\n".join(["#version: 1", "database_id\tdisease_name\tqualifier\thpo_id\taspect", *rows]),
    )
    assert read("hpo", file.parent)[0] == {("Marfan syndrome", "has_phenotype", "Tall stature")}
    file.write_text("disease_name\n")
    with pytest.raises(InputError, match="hpo_id, aspect"):
        read("hpo", file.parent)
