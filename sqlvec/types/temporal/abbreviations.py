"""What the abbreviations of time zones mean. Ambiguous ones are read as PostgreSQL reads them."""

import struct
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sqlvec.types.temporal.calendar import MINUTE, SECOND

# By minutes east of Greenwich.
_STANDARD = {
    -600: "hst taht",
    -570: "mart",
    -540: "akst gamt",
    -480: "pst",
    -420: "mst",
    -360: "cst galt",
    -300: "act cot est pet",
    -240: "amt ast bot",
    -210: "nft nst",
    -180: "bra brt gft pmst uyt wgt",
    -120: "fnt",
    -60: "azot egt",
    0: "gmt uct ut utc wet z zulu",
    60: "cet met mez wat",
    120: "eet ist sast",
    180: "eat fet",
    210: "irt",
    240: "mut ret sct",
    270: "aft",
    300: "mvt pkt tft tjt uzt",
    345: "npt",
    360: "almt bdt btt xjt",
    390: "mmt",
    420: "cxt ict wast",
    480: "awst bnt bort cct hkt myt pht",
    525: "acwst",
    540: "jayt jst kst pwt",
    570: "acst cast",
    600: "aest chut ddut ligt mpt pgt trut yapt",
    630: "lhst",
    660: "pont vut",
    720: "fjt gilt mht nzst nzt tvt wakt wft",
    765: "chast",
    780: "tot",
}
_SUMMER = {
    -480: "akdt",
    -420: "pdt",
    -360: "mdt",
    -300: "cdt",
    -240: "edt",
    -180: "adt clst pyst",
    -150: "ndt",
    -120: "brst pmdt uyst wgst",
    -60: "fnst",
    0: "azost egst",
    60: "bst wetdst",
    120: "bdst cest cetdst mest mesz metdst",
    180: "eest eetdst idt",
    240: "msd",
    300: "must",
    360: "kgst pkst uzst yekst",
    420: "almst",
    480: "wadt",
    540: "awsst ulast wdt",
    600: "kdt",
    630: "acdt acsst cadt sadt",
    660: "aedt aesst",
    780: "fjst nzdt",
    825: "chadt",
}
# Those whose offset has changed, by the zone whose history says when.
_CHANGING = {
    "America/Argentina/Buenos_Aires": "arst art",
    "America/Asuncion": "pyt",
    "America/Caracas": "vet",
    "America/Guyana": "gyt",
    "America/Santiago": "clt",
    "Antarctica/Davis": "davt",
    "Antarctica/Mawson": "mawt",
    "Asia/Anadyr": "anast anat",
    "Asia/Ashgabat": "tmt",
    "Asia/Baku": "azst azt",
    "Asia/Bishkek": "kgt",
    "Asia/Colombo": "lkt",
    "Asia/Irkutsk": "irkst irkt",
    "Asia/Kamchatka": "petst pett",
    "Asia/Krasnoyarsk": "krast krat",
    "Asia/Magadan": "magst magt",
    "Asia/Novosibirsk": "novst novt",
    "Asia/Omsk": "omsst omst",
    "Asia/Singapore": "sgt",
    "Asia/Tbilisi": "gest get",
    "Asia/Ulaanbaatar": "ulat",
    "Asia/Vladivostok": "vlast vlat",
    "Asia/Yakutsk": "yakst yakt",
    "Asia/Yekaterinburg": "yekt",
    "Asia/Yerevan": "amst",
    "Atlantic/Stanley": "fkst fkt",
    "Australia/Lord_Howe": "lhdt",
    "Europe/Moscow": "msk",
    "Europe/Volgograd": "volt",
    "Indian/Chagos": "iot",
    "Pacific/Easter": "easst east",
    "Pacific/Fakaofo": "tkt",
    "Pacific/Kiritimati": "lint",
    "Pacific/Kosrae": "kost",
    "Pacific/Niue": "nut",
    "Pacific/Rarotonga": "ckt",
}


class Meaning(NamedTuple):
    """What an abbreviation has stood for since an instant."""

    offset: int  # microseconds east of Greenwich
    is_summer: bool
    since: int = 0


FIXED = {
    name: Meaning(minutes * MINUTE, table is _SUMMER)
    for table in (_STANDARD, _SUMMER)
    for minutes, names in table.items()
    for name in names.split()
}
HOME_ZONES = {name: zone for zone, names in _CHANGING.items() for name in names.split()}

_HEADER = struct.Struct(">20x6l")  # of a TZif file (RFC 9636), which ends in six counts
_LOCAL_TIME = struct.Struct(">l?B")


@lru_cache(64)
def meanings_in(zone: str) -> dict[str, list[Meaning]]:
    """Return each abbreviation that an IANA zone has used, with its meanings, oldest first."""
    from importlib.resources import files  # slow to import, and UTC does without it

    data = files("tzdata.zoneinfo").joinpath(zone).read_bytes()
    utc, standard, leaps, changes, kinds, letters = _HEADER.unpack_from(data)
    at = _HEADER.size + utc + standard + 8 * leaps + 5 * changes + 6 * kinds + letters
    *_, changes, kinds, _ = _HEADER.unpack_from(data, at)  # the second has 64-bit times
    instants = np.frombuffer(data, ">i8", changes, at := at + _HEADER.size).tolist()
    chosen, at = data[at + 8 * changes : at + 9 * changes], at + 9 * changes
    local_times = list(_LOCAL_TIME.iter_unpack(data[at : at + 6 * kinds]))
    names = data[at + 6 * kinds :]
    meanings: dict[str, list[Meaning]] = {}
    for instant, kind in zip((-(2**63), *instants), (0, *chosen), strict=True):
        seconds, is_summer, start = local_times[kind]
        name = names[start : names.index(0, start)].decode().lower()
        meanings.setdefault(name, []).append(Meaning(seconds * SECOND, is_summer, instant * SECOND))
    return meanings
