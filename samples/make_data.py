"""Generate the synthetic bike shop that the samples read: python make_data.py [FOLDER]

Tables, columns and category labels are named as in Microsoft's AdventureWorksDW, so a script
runs on either. Every row is drawn here from a seed; the comments say what there is to find.
The folder `stores` holds a grocer's daily sales, which imitate no database.
"""

import csv
import gzip
import io
import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta
from itertools import count, product
from pathlib import Path
from random import Random
from typing import Any, NamedTuple, TypeAlias, TypeVar

Row: TypeAlias = dict[str, Any]
T = TypeVar("T")

SEED = 7
CUSTOMERS, PROSPECTS, ORDERS = 5000, 200, 2000
AGES_AS_OF = 2008

REGIONS = {"North America": 5, "Europe": 3, "Pacific": 2}
EDUCATION = [
    "Partial High School",
    "High School",
    "Partial College",
    "Bachelors",
    "Graduate Degree",
]
COMMUTES = ["0-1 Miles", "1-2 Miles", "2-5 Miles", "5-10 Miles", "10+ Miles"]


class Segment(NamedTuple):
    """A kind of customer, for clustering to find. Pairs are a mean and a deviation."""

    age: tuple[float, float]
    income: tuple[float, float]
    children: tuple[float, float]
    cars: tuple[float, float]
    education: tuple[float, float]
    commute: tuple[float, float]
    married: float
    occupations: tuple[str, str]


SEGMENTS = {
    # Young people in town.
    Segment((33, 4), (30e3, 10e3), (0, 0.6), (0.5, 0.7), (2, 1), (0.4, 1), 0.2,
            ("Clerical", "Manual")): 28,
    # Families in the suburbs.
    Segment((44, 5), (60e3, 12e3), (3, 1), (2, 0.7), (1.6, 1), (3, 1), 0.85,
            ("Skilled Manual", "Professional")): 32,
    # High earners.
    Segment((49, 6), (120e3, 20e3), (1, 1), (2.6, 1.1), (3.5, 0.6), (1.5, 1.4), 0.55,
            ("Management", "Professional")): 22,
    # The retired.
    Segment((69, 6), (40e3, 12e3), (2.5, 1.2), (1, 0.7), (1.3, 1.1), (1, 1.1), 0.6,
            ("Skilled Manual", "Clerical")): 18,
}  # fmt: skip

# What an order starts with, for each kind of shopper.
SHOPPERS = [
    {"Mountain-200": 7, "Mountain-500": 2, "HL Mountain Tire": 4, "ML Mountain Tire": 3},
    {"Road-750": 5, "Road-250": 3, "HL Road Tire": 3, "LL Road Tire": 3},
    {"Touring-1000": 4, "Touring Tire": 4},
    {"Long-Sleeve Logo Jersey": 3, "Classic Vest": 2, "Hydration Pack": 2},
]
# The chance of each next line, given the last one. With the chance left over, the order ends.
NEXT_LINE = {
    "Mountain-200": {"Mountain Bottle Cage": 0.4, "Fender Set - Mountain": 0.3, "Sport-100": 0.1},
    "Mountain-500": {"Mountain Bottle Cage": 0.3, "Fender Set - Mountain": 0.2, "Sport-100": 0.2},
    "HL Mountain Tire": {"Mountain Tire Tube": 0.7, "Patch kit": 0.1},
    "ML Mountain Tire": {"Mountain Tire Tube": 0.6, "Patch kit": 0.15},
    "Road-750": {"Road Bottle Cage": 0.5, "Sport-100": 0.2},
    "Road-250": {"Road Bottle Cage": 0.35, "HL Road Tire": 0.2, "Sport-100": 0.2},
    "HL Road Tire": {"Road Tire Tube": 0.7, "Patch kit": 0.1},
    "LL Road Tire": {"Road Tire Tube": 0.55, "Patch kit": 0.2},
    "Touring-1000": {"Sport-100": 0.5, "Road Bottle Cage": 0.2, "Touring Tire": 0.1},
    "Touring Tire": {"Touring Tire Tube": 0.85},
    "Fender Set - Mountain": {"Mountain Bottle Cage": 0.25, "Sport-100": 0.2},
    "Mountain Bottle Cage": {"Water Bottle": 0.8},
    "Road Bottle Cage": {"Water Bottle": 0.85},
    "Mountain Tire Tube": {"Patch kit": 0.3, "Sport-100": 0.3},
    "Road Tire Tube": {"Patch kit": 0.3, "Sport-100": 0.3},
    "Touring Tire Tube": {"Patch kit": 0.3, "Sport-100": 0.25},
    "Water Bottle": {"Sport-100": 0.3, "Cycling Cap": 0.15},
    "Patch kit": {"Bike Wash": 0.15},
    "Sport-100": {"Half-Finger Gloves": 0.15, "Long-Sleeve Logo Jersey": 0.08},
    "Long-Sleeve Logo Jersey": {"Cycling Cap": 0.5, "Half-Finger Gloves": 0.15},
    "Classic Vest": {"Racing Socks": 0.45, "Cycling Cap": 0.15},
    "Hydration Pack": {"Water Bottle": 0.25, "Sport-100": 0.2},
    "Cycling Cap": {"Racing Socks": 0.1},
}
IMPULSE_BUYS = [
    "Bike Wash", "Cycling Cap", "Fender Set - Mountain", "Half-Finger Gloves", "Mountain Tire Tube",
    "Patch kit", "Racing Socks", "Road Tire Tube", "Touring Tire Tube", "Water Bottle",
]  # fmt: skip

# Price, sales in the first month, growth per month, and months on sale.
BIKES = {
    "M200": (2100, 10, 0.9, 36),
    "R250": (2400, 24, -0.3, 36),
    "R750": (550, 14, 0.4, 36),
    "T1000": (2350, 12, 1.5, 12),
}
SHIFT_CALLS = {"AM": 330, "PM1": 410, "PM2": 470, "midnight": 130}


def pick(random: Random, weights: Mapping[T, float]) -> T:
    return random.choices(list(weights), list(weights.values()))[0]


def whole(random: Random, bell: tuple[float, float], low: int, high: int) -> int:
    return min(high, max(low, round(random.gauss(*bell))))


def chance(random: Random, probability: float) -> int:
    return int(random.random() < probability)


def person(random: Random, role: str, number: int) -> Row:
    """What customers and prospects share."""
    segment = pick(random, SEGMENTS)
    age = whole(random, segment.age, 25, 95)
    children = whole(random, segment.children, 0, 5)
    married = chance(random, segment.married)
    return {
        "FirstName": role,
        "MiddleName": None,
        "LastName": f"No. {number}",
        "BirthDate": date(AGES_AS_OF - age - 1, 1, 2) + timedelta(random.randrange(364)),
        "MaritalStatus": "SM"[married],
        "Gender": random.choice("FM"),
        "EmailAddress": f"{role.lower()}{number}@example.com",
        "YearlyIncome": round(whole(random, segment.income, 10_000, 170_000), -4),
        "TotalChildren": children,
        "NumberChildrenAtHome": sum(chance(random, (70 - age) / 35) for _ in range(children)),
        "Education": EDUCATION[whole(random, segment.education, 0, 4)],
        "Occupation": segment.occupations[chance(random, 0.3)],
        "HouseOwnerFlag": chance(random, 0.15 + age / 150 + 0.25 * married),
        "NumberCarsOwned": whole(random, segment.cars, 0, 4),
        "AddressLine1": f"{number % 50 + 1} Example Street",
        "AddressLine2": None,
        "Phone": f"555-01{number % 100:02}",
        "CommuteDistance": COMMUTES[whole(random, segment.commute, 0, 4)],
        "Age": age,
    }


def chance_of_buying(customer: Row) -> float:
    """Few cars, a short commute, youth and the Pacific sell bikes. Gender plays no part."""
    cars = customer["NumberCarsOwned"]
    log_odds = [1.7, 0.7, -0.3, -0.7, -0.9][cars]
    log_odds -= 1.8 * (customer["Age"] >= 58)
    log_odds -= 1.3 * (cars >= 1 and customer["CommuteDistance"] in COMMUTES[3:])
    log_odds += 1.3 * (cars >= 2 and customer["YearlyIncome"] >= 100_000)
    log_odds += 0.9 * (customer["Region"] == "Pacific")
    log_odds -= 0.7 * (customer["NumberChildrenAtHome"] >= 3)
    return 1 / (1 + math.exp(-log_odds))


def customer(random: Random, number: int) -> Row:
    row = person(random, "Customer", number)
    region = pick(random, REGIONS)
    row |= {
        "CustomerKey": number,
        "GeographyKey": 10 * list(REGIONS).index(region) + random.randint(1, 4),
        "CustomerAlternateKey": f"C{number:05}",
        "Title": None,
        "NameStyle": 0,
        "Suffix": None,
        "EnglishEducation": row["Education"],
        "EnglishOccupation": row["Occupation"],
        "DateFirstPurchase": date(2001, 7, 1) + timedelta(number * 1095 // CUSTOMERS),
        "Region": region,
    }
    return row | {"BikeBuyer": chance(random, chance_of_buying(row))}


def prospect(random: Random, number: int) -> Row:
    row = person(random, "Prospect", number)
    town = random.randint(1, 9)
    return row | {
        "ProspectiveBuyerKey": number,
        "ProspectAlternateKey": 900_000 + number,
        "City": f"Town {town}",
        "StateProvinceCode": f"X{'ABC'[town % 3]}",
        "PostalCode": 10_000 + town,
        "Salutation": "Ms." if row["Gender"] == "F" else "Mr.",
        "Unknown": random.randrange(6),
    }


def basket(random: Random, shopper: Mapping[str, float]) -> list[str]:
    """A walk through NEXT_LINE, now and then with a second errand or an impulse buy."""
    models: list[str] = []
    for errand in [shopper, random.choice(SHOPPERS)][: 1 + chance(random, 0.15)]:
        model = pick(random, errand)
        while model and model not in models:
            models.append(model)
            following = NEXT_LINE.get(model, {})
            model = pick(random, {**following, "": 1 - math.fsum(following.values())})
    impulse = random.choice(IMPULSE_BUYS)
    return [*models, impulse] if impulse not in models and chance(random, 0.25) else models


def orders(random: Random, customers: Sequence[Row]) -> tuple[list[Row], list[Row]]:
    """Orders and their lines. Each region leans to one kind of shopper."""
    heads: list[Row] = []
    lines: list[Row] = []
    for number in range(1, ORDERS + 1):
        buyer, order = random.choice(customers), f"SO{number:04}"
        income = buyer["YearlyIncome"]
        group = "Low" if income < 40_000 else "Moderate" if income <= 60_000 else "High"
        heads.append(buyer | {"OrderNumber": order, "IncomeGroup": group})
        local = SHOPPERS[list(REGIONS).index(buyer["Region"])]
        models = basket(random, random.choice([*SHOPPERS, local, local]))
        lines += [
            {"OrderNumber": order, "LineNumber": line, "Model": model}
            for line, model in enumerate(models, start=1)
        ]
    return heads, lines


def monthly_sales(random: Random) -> Iterator[Row]:
    """A straight trend times a yearly wave, which peaks in June, or December in the Pacific."""
    for (bike, (price, start, growth, months)), region in product(BIKES.items(), sorted(REGIONS)):
        peak = 12 if region == "Pacific" else 6
        for step in range(months):
            year, month = divmod(2004 * 12 + 6 - months + step, 12)
            day = date(year, month + 1, 25)
            season = 1 + 0.3 * math.cos((day.month - peak) * math.pi / 6)
            level = (start + growth * step) * REGIONS[region] / 2
            quantity = round(level * season * random.gauss(1, 0.05))
            yield {
                "ModelRegion": f"{bike} {region}",
                "TimeIndex": f"{day:%Y%m}",
                "Quantity": quantity,
                "Amount": f"{quantity * price * random.uniform(0.97, 1):.2f}",
                "CalendarYear": day.year,
                "Month": day.month,
                "ReportingDate": day,
            }


def call_centre_shifts(random: Random) -> Iterator[Row]:
    """ServiceGrade, the share of callers who hang up, rises with load and with slow answers."""
    days = [date(2014, 5, day) for day in range(1, 31)]
    for number, (day, shift) in enumerate(product(days, SHIFT_CALLS), start=1):
        holiday = day.weekday() >= 5
        expected = SHIFT_CALLS[shift] * (1.2 if holiday else 1)
        calls = round(expected * random.gauss(1, 0.15))
        juniors = random.randint(1, 4)
        seniors = whole(random, (expected / 45, 1.2), 2, 14)
        minutes = random.randint(45, 120)
        grade = calls / (juniors + seniors) / 400 + minutes / 1000 - 0.07 + random.gauss(0, 0.01)
        yield {
            "FactCallCenterID": number,
            "DateKey": f"{day:%Y%m%d}",
            "WageType": "holiday" if holiday else "weekday",
            "Shift": shift,
            "LevelOneOperators": juniors,
            "LevelTwoOperators": seniors,
            "TotalOperators": juniors + seniors,
            "Calls": calls,
            "AutomaticResponses": round(calls * random.gauss(0.7, 0.04)),
            "Orders": round(calls * (0.8 - grade) * random.gauss(1, 0.04)),
            "IssuesRaised": whole(random, (calls / 250, 0.6), 0, 3),
            "AverageTimePerIssue": minutes,
            "ServiceGrade": f"{max(0.01, grade):.2f}",
            "Date": day,
        }


# Each product's usual price, and the units that the smaller store sells on a plain day.
GROCERIES = {"Coffee": (6.0, 24), "Tea": (3.5, 12), "Saffron": (9.0, 0.5)}
STORE_SIZES = {"Harbour": 1.0, "Station": 1.8}
WEEKDAY_TRADE = [0.8, 0.8, 0.9, 1.0, 1.2, 1.6, 0.7]
FIRST_STORE_DAY, WEEKS_SOLD, WEEKS_PLANNED = date(2024, 1, 1), 52, 2


def store_days(random: Random) -> Iterator[Row]:
    """Daily sales. A 10% lower price sells about 17% more, a display 30% and a flyer 60%."""
    for (store, size), (name, (price, units)) in product(STORE_SIZES.items(), GROCERIES.items()):
        for week in range(WEEKS_SOLD + WEEKS_PLANNED):
            promotion = random.choices(["Plain", "Display", "Flyer"], [6, 1, 1])[0]
            if week >= WEEKS_SOLD and name == "Coffee":
                promotion = ["Plain", "Flyer"][week - WEEKS_SOLD]
            share = random.choices([1, 0.9, 0.8], [4, 1, 1])[0]
            lift = {"Plain": 1, "Display": 1.3, "Flyer": 1.6}[promotion] * share**-1.5
            for weekday, trade in enumerate(WEEKDAY_TRADE):
                yield {
                    "Store": store,
                    "Product": name,
                    "Day": FIRST_STORE_DAY + timedelta(weeks=week, days=weekday),
                    "Price": round(price * share, 2),
                    "Promotion": promotion,
                    "Units": arrivals(random, units * size * trade * lift),
                }


def arrivals(random: Random, mean: float) -> int:
    """Draw a Poisson count."""
    count, time = 0, random.expovariate(mean)
    while time < 1:
        count, time = count + 1, time + random.expovariate(mean)
    return count


def write_stores(folder: Path) -> None:
    """Write the till's extract, which has no row for a day without a sale, and the plan."""
    days, end = list(store_days(Random(SEED))), FIRST_STORE_DAY + timedelta(weeks=WEEKS_SOLD)
    folder.mkdir(exist_ok=True)
    write(folder / "Sales.csv", [day for day in days if day["Day"] < end and day["Units"]])
    plan = [day for day in days if day["Day"] >= end]
    write(folder / "Plan.csv", plan, "Store Product Day Price Promotion")


def claims(random: Random) -> Iterator[Row]:
    """An insurer's untidy claims. Fraud goes with weekends, new policies, some garages, certain
    words and the customer. `Outcome` is recorded after the verdict, and so gives it away.
    """
    garages = {f"Garage {number}": random.gauss(0, 0.9) for number in range(1, 61)}
    damage = ["rear bumper", "front wing", "windscreen", "driver's door", "left mirror", "bonnet"]
    places = ["at a junction", "in a car park", "on the motorway", "outside the house", "in town"]
    details = {"police attended": -1.2, "other driver gave details": -0.8, "photos enclosed": 0.0,
               "no witnesses": 1.2, "asks for cash settlement": 1.8}  # fmt: skip
    numbers = count(1)
    for customer_id in range(1001, 2001):
        bent, age = random.gauss(0, 1), random.randint(19, 80)
        years, garage = round(random.expovariate(1 / 4), 1), random.choice(list(garages))
        for _ in range(random.randint(1, 5)):
            day = date(2023, 1, 1) + timedelta(random.randrange(730))
            detail, amount = random.choice(list(details)), round(random.lognormvariate(7, 0.7))
            odds = bent + garages[garage] + details[detail] + (day.weekday() >= 5) - 0.25 * years
            is_fraud = chance(random, 1 / (1 + math.exp(2.9 - odds - amount / 2000)))
            yield {
                "ClaimId": next(numbers),
                "CustomerId": customer_id,
                "Reported": day,
                "Age": "N/A" if chance(random, 0.04) else age,
                "YearsInsured": years,
                "Amount": amount,
                "Garage": garage,
                "Notes": f"Damage to {random.choice(damage)} {random.choice(places)}, {detail}",
                "Outcome": "refused" if is_fraud else random.choice(["paid", "paid in part"]),
                "Fraud": "yes" if is_fraud else "no",
            }


def write(path: Path, rows: Sequence[Row], columns: str = "") -> None:
    """Write the named columns, or else all of them."""
    text = io.StringIO()
    names = columns.split() or list(rows[0])
    writer = csv.DictWriter(text, names, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    data = text.getvalue().encode()
    path.write_bytes(gzip.compress(data, mtime=0) if path.suffix == ".gz" else data)


def main(folder: Path) -> None:
    random = Random(SEED)
    customers = [customer(random, number) for number in range(1, CUSTOMERS + 1)]
    heads, lines = orders(random, customers)
    folder.mkdir(parents=True, exist_ok=True)
    write(
        folder / "vTargetMail.csv.gz",
        customers,
        """CustomerKey GeographyKey CustomerAlternateKey Title FirstName MiddleName LastName
        NameStyle BirthDate MaritalStatus Suffix Gender EmailAddress YearlyIncome TotalChildren
        NumberChildrenAtHome EnglishEducation EnglishOccupation HouseOwnerFlag NumberCarsOwned
        AddressLine1 AddressLine2 Phone DateFirstPurchase CommuteDistance Region Age BikeBuyer""",
    )
    write(
        folder / "ProspectiveBuyer.csv",
        [prospect(random, number) for number in range(1, PROSPECTS + 1)],
        """ProspectiveBuyerKey ProspectAlternateKey FirstName MiddleName LastName BirthDate
        MaritalStatus Gender EmailAddress YearlyIncome TotalChildren NumberChildrenAtHome
        Education Occupation HouseOwnerFlag NumberCarsOwned AddressLine1 AddressLine2 City
        StateProvinceCode PostalCode Phone Salutation Unknown""",
    )
    write(folder / "vAssocSeqOrders.csv", heads, "OrderNumber CustomerKey Region IncomeGroup")
    write(folder / "vAssocSeqLineItems.csv", lines)
    write(folder / "vTimeSeries.csv", list(monthly_sales(random)))
    write(folder / "FactCallCenter.csv", list(call_centre_shifts(random)))
    write_stores(folder / "stores")
    (folder / "insurer").mkdir(exist_ok=True)
    write(folder / "insurer" / "claims.csv.gz", list(claims(Random(SEED))))


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent / "data")
