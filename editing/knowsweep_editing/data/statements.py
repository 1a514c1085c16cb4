"""Turns a plain statement into an edit: its opening is the prompt, and the rest is the target."""

from knowsweep.io.words import FUNCTION_WORDS, word_spans

FIELDS = ("statement", "fact", "guideline", "recommendation")
_FORMS_OF_BE = frozenset(("is", "are", "was", "were", "be"))


def split_statement(statement: str) -> tuple[str, str]:
    """Cuts after the last form of "be", else after the last function word, else before the last word."""
    text = statement.removesuffix(".")
    spans = word_spans(text)
    words = [text[start:end].casefold() for start, end in spans]
    # The prompt must say what the statement is about, and the target must say something.
    telling = [place for place, word in enumerate(words) if word not in FUNCTION_WORDS]
    cuts = [
        place
        for place in (range(telling[0], telling[-1]) if telling else ())
        if text[spans[place][1]].isspace()
    ]
    if not cuts or text.endswith("?"):
        raise ValueError("is not a statement that can be cut in two. Give a question and its answer")
    # "Metformin is" would be the prompt of many statements, of which only the last would stay in force.
    after_be = [place for place in cuts if words[place] in _FORMS_OF_BE and place > telling[1]]
    end = spans[(after_be or [place for place in cuts if words[place] in FUNCTION_WORDS] or cuts)[-1]][1]
    return text[:end], text[end:].strip()
