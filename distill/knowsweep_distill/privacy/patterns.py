"""Identifiers that have a shape: dates, ages, contact details, addresses and record numbers.

A shape is enough. No checksum or area code is checked, since a mistyped number still identifies.
"""

import re

from knowsweep.io.words import Span

_GAP = r"[-\s]{0,3}"
_SPELT = (
    r"(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|hundred"
    r"|(?:thir|four|fif|six|seven|eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty)"
)
_ORDINAL = (
    r"(?:\d{1,3}(?:st|nd|rd|th)|(?:\w{3,5}ty[- ])?"
    r"(?:first|second|third|(?:four|fif|six|seven|eigh|nin|ten|eleven|twelf)th|\w{3,5}(?:teenth|tieth)))"
)
_NUMBER = rf"(?:\d{{1,3}}(?:\.\d)?|{_SPELT}(?:(?:-| | and ){_SPELT}){{0,3}})"
_PERIOD = r"(?:years?|yrs?|months?|mos?|weeks?|wks?|days?|hours?)"
_PERSON = r"(?:(?:fe)?male|(?:wo)?man|boy|girl|lady|gentleman)"
_MONTHS = "january|february|march|april|june|july|august|september|october|november|december"
_MONTH = rf"(?:{_MONTHS}|jan|feb|mar|apr|may|jun|jul|aug|sept?|oct|nov|dec)"
_DAY = rf"(?:{_ORDINAL}|\d\d?)"
_YEAR = r"(?:\d{4}|'?\d\d)"
_NO_UNIT = (
    r"(?!\s?(?:/|%|(?:[mkdnp\u03bc]?[gl]|mcg|k?cal(?:ories)?|i?u|units?|cells?|copies|m[em]q?|mosm|mmol"
    r"|cc|ms|hz|grams?|feet|ft|m|per|people|patients|subjects|participants|cases|colonies|cfu)\b))"
)
_STREET = (
    r"(?:street|st|road|rd|avenue|ave|lane|ln|drive|dr|boulevard|blvd|court|ct|way|place|terrace|crescent|close"
    r"|square|highway|hwy|parkway|pkwy|circle|trail)"
)
_LABEL = (
    r"(?:mrn|ssn|nhs|npi|id|identifier|record|chart|account|acct|policy|member|licen[sc]e|passport|serial|plate"
    r"|accession|insurance|ref(?:erence)?|case|claim|badge|room|bed|ward|pager|ext(?:ension)?|zip|postcode|box"
    r"|apt|apartment|suite|unit|flat|number|no\.|#|code|subject|participant|bay|locker|gate|seat"
    r"|cubicle|cell block|floor|lot|batch|volunteer|donor|inmate|prisoner|employee|tag|route|highway"
    r"|embryo|specimen|vial|kit|cot|crib|chair|pod|station|desk|cabin|berth|wristband)"
)

_AGES = [
    rf"\b{_NUMBER}(?: and a half)?{_GAP}(?:y\.?/?o\.?[mf]?|y\.? old|{_PERIOD}\.?"
    rf"(?:{_GAP}(?:and )?{_NUMBER}{_GAP}{_PERIOD})?{_GAP}(?:olds?|of age|young))(?!\w)",
    rf"\b(?:aged?|turn(?:ed|s|ing))(?: of| is| was|:|=)? ?(?:about )?{_NUMBER}(?:{_GAP}(?:{_PERIOD}|y))?\b",
    rf"\b(?:he|she|who|patient|{_PERSON}) ?(?:is|was|'s) (?:now |only |just |about "
    rf"|nearly )?{_NUMBER}\b(?: years\b)?(?!{_GAP}(?:{_PERIOD}|cm|kg|lb|in|ft|feet|inches|pounds|m)\b|[%/])",
    rf"\b(?:\d\d|{_NUMBER}{_GAP}(?:years?|yrs?|y)){_GAP}{_PERSON}\b",
    r"(?<![\d.°])\b\d\d? ?y?[mf]\b|\b[mf][ /]?\d\d\b",
    rf"\b(?:{_PERSON}|patient)(?: of |, | ?\(){_NUMBER}(?: years)?(?=[,)]| (?:who|with|is|has|was)\b)",
    r"\bin (?:his|her|their) (?:(?:early|mid|late)[- ])?(?:\d0'?s|\w{3,5}ties|teens)\b",
    rf"\b{_ORDINAL} birthday\b|\b(?:\w{{3,7}}genarian|centenarian)s?\b",
]
_DATES = [
    rf"\b{_DAY}(?: of | day of |[-/. ] ?)?{_MONTH}(?![a-z])\.?(?:[-/, ]{{0,2}}{_YEAR}\b)?",
    rf"\b{_MONTH}[-/., ]{{0,2}}(?:the |of )?(?:\d{{4}}|{_DAY}|'\d\d)\b(?:[-/, ]{{1,2}}{_YEAR}\b)?",
    rf"\b(?:{_MONTHS})\b",
    r"(?<![\d.])\d{1,4}(/|\.|-)\d\d?\1\d{2,4}(?:T[\d:.]+Z?)?(?![\d.]\d)|\b\d\d?/\d\d?/\d\b",
    r"\b\d\d?[-/.](?:19|20)\d\d\b|\b(?:19|20)\d\d[-/]\d\d?\b",
    rf"(?<![\d.,/])\b(?:19\d\d|20[0-4]\d)s?\b(?![.,]\d){_NO_UNIT}",
    r"\b(?:on|since|dated?|until|born|dob):? \d\d?[-/.]\d\d?\b",
    r"\b(?:mon|tues|wednes|thurs|fri|satur|sun)day\b|\b(?:mon|tues?|wed|thur?s?|fri|sat|sun)\.?,?"
    r"(?= \d\d? [a-z]{3})",
    r"\b(?:christmas|thanksgiving|easter|halloween|new year'?s)\b(?! (?:disease|tree|factor))",
]
_CONTACTS = [
    r"(?<![\w.+-])[\w.+-]*@[\w-]+(?:\.[\w-]+)*",
    r"\b[\w.+-]{1,64} ?[\[(]?\bat\b[\])]? ?[\w-]{1,64} ?(?:[\[(]dot[\])]| dot ) ?[a-z]+\b",
    r"\b(?:https?://|www\.)\S+|\b[\w.-]{1,64}\.(?:com|org|net|edu|gov|info|biz|io|uk|de)\b(?:/\S*)?",
    r"\b\d{1,3}(?:\.\d{1,3}){3}\b|\b[\da-f]{1,4}(?::[\da-f]{0,4}){4,7}\b",
    r"\+\d[\d ().-]{6,20}\d|\(\d{2,5}\)[ -]?\d[\d .-]{4,12}\d",
]
_PLACES = [
    rf"\b\d{{1,6}}[a-z]?,? (?:[a-z][\w'-]{{0,30}} ){{1,3}}{_STREET}\b",
    r"\b(?:address(?: is| was|:)|(?:lives|living|resides|residing) at(?= \d))(?:[^.\n]|\.(?= ?\d)){1,120}",
    r"\b[a-z]{1,2}\d[a-z\d]? ?\d[a-z]{2}\b|\b[a-z]\d[a-z] ?\d[a-z]\d\b",
    rf"\b[a-z]{{2}},? \d{{5}}\b{_NO_UNIT}",
    r"-?\b\d{1,3}\.\d{4,}°? ?[nsew]?\b",
]
_RECORDS = [
    rf"(?<![\d.,])\d{{5,6}}(?!\d){_NO_UNIT}|\d{{7,}}",
    r"\d(?:/|-)\d{5}",
    # Groups of digits, but not a range.
    r"(?<![\d.,])(?=(?:\d\D?){7})\d+(?:(?:[ ./]|-)\d{2,}){2,}(?: ?x\d+)?",
    rf"(?<![\d.,])(?=(?:\d\D?){{9}})\d+(?:[ ./]|-)\d+\b{_NO_UNIT}",
    rf"\b\d{{3}}(?:-|[. ])\d{{4}}\b{_NO_UNIT}",
    # Letters among four or more digits, but not an amount with its unit, nor an obstetric history.
    r"(?<![\w-])(?=(?:[a-z_-]{0,12}\d){4})(?=[\d_-]{0,24}[a-z])"
    r"(?!\d+-?\d*-?[a-z]+\b|g\d\d?p\d{4}\b)[a-z\d_-]{6,}",
    rf"(?<!\w){_LABEL}(?: (?:number|no|id|is|was)\b){{0,3}}(?:\.? ?[:#] ?|\. | )"
    rf"(?=[a-z/-]{{0,8}}\d)[\w/-]+",
]
_SHAPES = [re.compile(each) for each in (*_AGES, *_DATES, *_CONTACTS, *_PLACES, *_RECORDS)]


def shaped_identifiers(text: str) -> list[Span]:
    """Finds such identifiers in `plain` text."""
    return [found.span() for shape in _SHAPES for found in shape.finditer(text)]
