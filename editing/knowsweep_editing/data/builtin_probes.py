"""General knowledge that no edit should change, for data that brings no test of its own. Model-written."""

from knowsweep.io.files import digest
from knowsweep.io.words import folded
from knowsweep_editing.data.cases import Case, Probe, Prompt
from knowsweep_editing.data.subjects import find_subject

PROBES_A_CASE = 4
# Prompt, subject and answer. Half are questions and half are sentences to complete, as edits are.
_FACTS = (
    ("The capital of France is", "France", "Paris"),
    ("The capital of Japan is", "Japan", "Tokyo"),
    ("The official language of Brazil is", "Brazil", "Portuguese"),
    ("Hamlet was written by", "Hamlet", "William Shakespeare"),
    ("The Mona Lisa was painted by", "Mona Lisa", "Leonardo da Vinci"),
    ("The Earth orbits around the", "Earth", "Sun"),
    ("Water is made of hydrogen and", "Water", "oxygen"),
    ("The opposite of hot is", "hot", "cold"),
    ("The day after Monday is", "Monday", "Tuesday"),
    ("The Great Pyramid of Giza is in", "Giza", "Egypt"),
    ("The Second World War ended in", "Second World War", "1945"),
    ("Honey is made by", "Honey", "bees"),
    ("The theory of relativity was developed by", "relativity", "Albert Einstein"),
    ("The currency of the United Kingdom is the", "United Kingdom", "pound sterling"),
    ("A triangle has three", "triangle", "sides"),
    ("Mount Everest lies in the", "Mount Everest", "Himalayas"),
    ("What is the capital of Italy?", "Italy", "Rome"),
    ("Which language is spoken in Mexico?", "Mexico", "Spanish"),
    ("Who wrote Pride and Prejudice?", "Pride and Prejudice", "Jane Austen"),
    ("Who composed the Moonlight Sonata?", "Moonlight Sonata", "Ludwig van Beethoven"),
    ("Which is the largest planet in the solar system?", "solar system", "Jupiter"),
    ("Which ocean lies between Europe and America?", "Europe", "The Atlantic Ocean"),
    ("Which river flows through London?", "London", "The Thames"),
    ("On which continent is Kenya?", "Kenya", "Africa"),
    ("How many days are there in a week?", "week", "Seven"),
    ("Which month comes after March?", "March", "April"),
    ("Who first walked on the Moon?", "Moon", "Neil Armstrong"),
    ("Which gas do plants take from the air?", "plants", "Carbon dioxide"),
    ("What is the chemical symbol for gold?", "gold", "Au"),
    ("Which sport is played at Wimbledon?", "Wimbledon", "Tennis"),
    ("What does a caterpillar turn into?", "caterpillar", "A butterfly"),
    ("In which city is the Statue of Liberty?", "Statue of Liberty", "New York"),
)
PASSAGES = (
    "After three days of heavy rain, the river rose over its banks and flooded the lower part of the town.",
    "To make the bread, mix the flour with warm water and leave the dough to rise for an hour.",
    "The committee met on Friday and agreed to put off the vote until the end of the month.",
    "Most birds that breed in the far north fly south in the autumn and return in the spring.",
    "She opened the door, saw that the room was empty, and went back down the stairs to wait.",
    "When the price of a good goes up, people tend to buy less of it and look for something cheaper.",
    "The old bridge was built of stone, and it still carries traffic across the valley every day.",
    "If the program cannot find the file, it prints an error message and stops without writing anything.",
    "The home team scored twice in the second half and won the match in front of a large crowd.",
    "Light from the nearest stars takes several years to reach us, so we see them as they once were.",
    "Children who are read to at an early age often find it easier to learn to read at school.",
    "The train to the coast leaves at nine in the morning and stops at four stations on the way.",
    "Before the printing press, books had to be copied by hand, which made them rare and expensive.",
    "The court ruled that the company had broken the law and ordered it to pay a fine.",
    "He had never been to the city before, and it took him most of the day to find the hotel.",
    "The band played their best known song last, and everyone in the hall stood up to sing along.",
)


def with_locality(cases: list[Case]) -> list[Case]:
    """If no case has a locality probe, each gets a few about things that no edit mentions."""
    if any(probe.metric.startswith("locality") for case in cases for probe in case.probes):
        return cases
    edited = {folded(case.request.prompt.text) for case in cases}
    facts = [fact for fact in _FACTS if folded(fact[0]) not in edited]
    return [case.model_copy(update={"probes": (*case.probes, *_probes(case, facts))}) for case in cases]


def _probes(case: Case, facts: list[tuple[str, str, str]]) -> list[Probe]:
    """Draw probes by the prompt alone, so that a case has the same ones in every trial."""
    prompt, probes = case.request.prompt.text, []
    for text, subject, answer in sorted(facts, key=lambda fact: digest(prompt, fact[0])):
        if not (find_subject(prompt, subject) or find_subject(prompt, answer)):
            question = Prompt(text=text, subject=subject)
            probes.append(Probe(metric="locality_general", prompt=question, continuation=answer))
        if len(probes) == PROBES_A_CASE:
            break
    return probes
