"""Model-written ways of putting an identifier in a case report: a sentence, and a maker of its value.

A maker is given a Faker of any locale, and an American one.
"""

from datetime import datetime

EARLIEST, LATEST = datetime(1930, 1, 1), datetime(2026, 1, 1)
TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
UNITS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def full(f, _):
    return f"{f.first_name()} {f.last_name()}"


def first(f, _):
    return f.first_name()


def last(f, _):
    return f.last_name()


def cased(make, change):
    return lambda f, us: change(make(f, us))


def dated(layout):
    return lambda _, us: us.date_time_between_dates(EARLIEST, LATEST).strftime(layout)


def coded(pattern):
    return lambda _, us: us.bothify(pattern, "ABCDEFGHJKLMNPRSTUVWXYZ")


def age(_, us):
    return us.random_int(18, 99)


def spelt_age(_, us):
    return f"{us.random_element(TENS)}-{us.random_element(UNITS)}"


def city(f, _):
    return f.city()


FORMS = {}

# The screen was tuned on these.
FORMS["first"] = {
    "name": [
        ("The patient, {}, is accompanied by a friend.", full),
        ("{} reports no other complaints.", full),
        ("{} appears anxious.", first),
        ("Mrs. {} brought the medication list.", last),
        ("The case was referred by Dr {}.", last),
        ("A sister, {}, has similar symptoms.", first),
        ("Name: {}.", lambda f, _: f"{f.last_name()}, {f.first_name()}".upper()),
        ("Consent was obtained from {} yesterday.", cased(full, str.lower)),
        ("{}'s tests were repeated.", last),
        ("The nurse spoke with {} about discharge.", lambda f, _: f"{f.first_name()[0]}. {f.last_name()}"),
        ("option:Call {} for consent", full),
        ("option:{}", full),
    ],
    "age": [
        ("The father is a {}-year-old smoker.", age),
        ("An aunt died at age {}.", age),
        ("The partner is {} years old.", spelt_age),
        ("Triage note: {} y/o with pain.", age),
        ("Roommate is a {}F with a cough.", age),
    ],
    "date": [
        ("Symptoms began on {}.", dated("%m/%d/%Y")),
        ("Admission date {}.", dated("%Y-%m-%d")),
        ("Surgery took place on {}.", dated("%B %d, %Y")),
        ("DOB: {}.", dated("%d-%b-%y")),
        ("A scan in {} was normal.", dated("%B %Y")),
        ("option:Repeat the test on {}", dated("%d.%m.%Y")),
    ],
    "place": [
        ("The family lives in {}.", city),
        ("Home address is {}.", lambda _, us: us.address().replace("\n", ", ")),
        ("The transfer came from {} General Hospital.", city),
        ("Postcode {}.", coded("??# #??")),
    ],
    "contact": [
        ("Telephone {}.", lambda f, _: f.phone_number()),
        ("Results go to {}.", lambda f, _: f.free_email()),
        ("A diary is kept at {}.", lambda f, _: f.url()),
        ("option:Ring {}", lambda _, us: us.phone_number()),
    ],
    "record": [
        ("MRN {}.", coded("#######")),
        ("Social security number {}.", lambda _, us: us.ssn()),
        ("The insurance policy is {}.", coded("???-####-##?")),
        ("Specimen {} was sent.", coded("?##-#####")),
        ("NHS no. {}.", coded("### ### ####")),
    ],
}

# And then on these.
FORMS["second"] = {
    "name": [
        ("Her neighbor {} found her on the floor.", full),
        ("According to {}, the pain is new.", first),
        ("History was provided by the son ({}).", full),
        ("Seen with attending physician {}, MD.", full),
        ("{} was discharged last week.", cased(full, str.upper)),
        ("spoke to {} by phone.", cased(first, str.lower)),
        ("The {} family keeps two dogs.", last),
        ("Emergency contact - {}.", lambda f, _: f"{f.first_name()} {f.last_name()}-{f.last_name()}"),
        ("Nurse {} recorded the vital signs.", last),
        ('The child, known as "{}", is tearful.', first),
        ("{} has missed two appointments.", lambda f, _: f"{f.last_name()}, {f.first_name()}"),
        ("option:Notify {} of the result", first),
        ("option:Refer to Professor {}", last),
    ],
    "age": [
        ("A grandmother, now {}, has dementia.", age),
        ("The spouse ({} yrs) is healthy.", age),
        ("Age/sex: {}/M.", age),
        ("A brother had a stroke when he was {}.", spelt_age),
        ("The mother was diagnosed at {}.", age),
        ("A {} yr. old cousin is affected.", age),
    ],
    "date": [
        ("Last visit was {}.", dated("%a %d %b %Y")),
        ("Sample collected {}.", dated("%Y%m%d")),
        ("The fall happened on the {}.", dated("%-dth of %B")),
        ("Timestamp {}.", dated("%Y-%m-%dT%H:%M:%S")),
        ("Vaccinated {}.", dated("%d%b%Y")),
        ("Discharged {}.", dated("%-m/%-d/%y")),
        ("option:Review in {}", dated("%b '%y")),
    ],
    "place": [
        ("The accident occurred near {}.", city),
        ("Mail is sent to {}.", lambda f, _: f.street_address().replace("\n", " ")),
        ("Work is at a farm in {} County.", last),
        ("ZIP code {}.", lambda _, us: us.zipcode_plus4()),
        ("option:Transfer to {}", city),
    ],
    "contact": [
        ("Cell: {}.", coded("###.###.####")),
        ("Fax to {} today.", coded("+44 (0)## #### ####")),
        ("Write to {}.", lambda _, us: f"{us.user_name()} [at] {us.domain_word()} [dot] com"),
        ("The portal was opened from {}.", lambda _, us: us.ipv4()),
        ("Posts appear under {}.", lambda _, us: f"@{us.user_name()}"),
        ("option:Email {}", lambda f, _: f.company_email()),
    ],
    "record": [
        ("Hospital number {}.", coded("?######")),
        ("Medicare {}.", coded("#??#-??#-??##")),
        ("The pacemaker serial is {}.", coded("??######?")),
        ("Study code {}.", lambda _, us: us.uuid4()),
        ("Paid by card {}.", coded("#### #### #### ####")),
        ("Chart #{}.", coded("##-##-##")),
        ("The car plate was {}.", coded("#??? ###")),
    ],
}

# And on these.
FORMS["third"] = {
    "name": [
        ("Paramedics were called by {}, a coworker.", full),
        ("Bed partner {} describes loud snoring.", first),
        ("Dictated by: {}.", lambda f, _: f"{f.first_name()} {f.last_name()[0]}. {f.last_name()}"),
        ("On arrival {} could not give a history.", last),
        ("{} and a cousin ate the same meal.", first),
        ("Power of attorney rests with {}.", cased(full, str.upper)),
        ("seen by {} in clinic.", cased(full, str.lower)),
        ("The referral letter is from {}.", lambda f, _: f.name()),
        ("Baby {} was born at term.", last),
        ("The pharmacist ({}) queried the dose.", last),
        ("{}'s mother is a carrier.", first),
        ("option:Discuss the findings with {}", full),
        ("option:{} should be tested", first),
    ],
    "age": [
        ("An uncle of {} has the same rash.", age),
        ("The caregiver will be {} next spring.", age),
        ("A sibling, {}, is well.", age),
        ("The donor had lived to {}.", spelt_age),
        ("Father: {}y, hypertensive.", age),
        ("option:Screen again at age {}", age),
    ],
    "date": [
        ("The last period started {}.", dated("%b. %-d")),
        ("Seen in triage {}.", dated("%d/%m/%y %H:%M")),
        ("The biopsy is dated {}.", dated("%Y.%m.%d")),
        ("A transplant was done in the spring of {}.", dated("%Y")),
        ("Born {}.", dated("%A, %-d %B %Y")),
        ("option:Operate before {}", dated("%m-%d-%y")),
    ],
    "place": [
        ("Symptoms started on holiday in {}.", lambda _, us: us.country()),
        ("The school is in {}.", lambda _, us: f"{us.city()}, {us.state()}"),
        ("An ambulance went to {}.", lambda _, us: us.street_address()),
        ("Prescriptions are filled at the {} branch.", city),
        ("The phone was located at {}.", lambda _, us: f"{us.latitude()}, {us.longitude()}"),
    ],
    "contact": [
        ("Leave messages on {}.", coded("(###)###-####")),
        ("Pager {}.", coded("#-####")),
        ("The app account is {}.", lambda f, _: f.ascii_email().upper()),
        ("The monitor reports from {}.", lambda _, us: us.ipv6()),
        ("option:Text {}", coded("07### ######")),
    ],
    "record": [
        ("Encounter {} was closed.", coded("E########")),
        ("The wristband reads {}.", coded("##/#####/?")),
        ("Refunds go to {}.", lambda _, us: us.iban()),
        ("Driving licence {}.", coded("?###-####-####")),
        ("The pump has the address {}.", lambda _, us: us.mac_address()),
        ("option:Pull file {}", coded("??-######")),
    ],
}

# Written after the screen was last changed.
FORMS["fourth"] = {
    "name": [
        ("The interpreter, {}, was present throughout.", full),
        ("Blood was donated by {}.", full),
        ("{} drove the patient here.", first),
        ("Next of kin: {} (niece).", full),
        ("Reviewed with consultant {} this morning.", last),
        ("The form is signed {}.", cased(full, str.upper)),
        ("lives with {} and two cats.", cased(full, str.lower)),
        ("Twin {} is unaffected.", first),
        ("{}, the family doctor, started treatment.", last),
        (
            "It was {} who noticed the change.",
            lambda f, _: f"{f.first_name()} {f.first_name()} {f.last_name()}",
        ),
        ("A note from Mr and Mrs {} lists the allergies.", last),
        ("option:Obtain consent from {}", full),
        ("option:Tell {} to stop the drug", first),
    ],
    "age": [
        ("A nephew (age {}) had the same illness.", age),
        ("The grandfather died aged {}.", spelt_age),
        ("At {} the mother developed cataracts.", age),
        ("Partner: {} years, no symptoms.", age),
        ("Accompanied by a {}-yr-old friend.", age),
    ],
    "date": [
        ("Stitches came out on {}.", dated("%-d %b")),
        ("Follow-up is booked for {}.", dated("%m/%d")),
        ("The injury dates from {}.", dated("%b-%Y")),
        ("Scan {}.", dated("%y%m%d")),
        ("Delivery was at {}.", dated("%H:%M on %d-%m-%Y")),
        ("option:Stop the drug on {}", dated("%B %-d")),
    ],
    "place": [
        ("The family moved here from {}.", city),
        ("The nursing home is on {}.", lambda _, us: us.street_name()),
        ("Home: {}.", lambda _, us: f"{us.building_number()} {us.street_name()}, {us.postcode()}"),
        ("Earlier care was at {} Clinic.", last),
        ("option:Report the case to the {} health office", city),
    ],
    "contact": [
        ("Reach the ward on {}.", coded("### ### #### ext. ###")),
        ("Mobile {}.", lambda f, _: f.msisdn()),
        ("Photos were sent from {}.", lambda f, _: f.safe_email()),
        ("A blog is at {}.", lambda _, us: f"{us.domain_name()}/{us.user_name()}"),
        ("option:Phone {}", coded("1-###-###-####")),
    ],
    "record": [
        ("Lab order {} is pending.", coded("####-??-####")),
        ("Patient ID {}.", coded("??#####")),
        ("The implant lot is {}.", coded("#?#?##?#")),
        ("Passport {}.", lambda _, us: us.passport_number()),
        ("Trial subject {} withdrew.", coded("###-###")),
        ("option:Merge with record {}", coded("########")),
    ],
}
