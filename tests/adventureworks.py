"""The published examples' structures, over the real AdventureWorks files."""

import dmxlite

MAILING_COLUMNS = (
    "CustomerKey, Age, CommuteDistance, EnglishEducation, EnglishOccupation, Gender, "
    "HouseOwnerFlag, MaritalStatus, NumberCarsOwned, NumberChildrenAtHome, Region, TotalChildren, "
    "YearlyIncome, BikeBuyer"
)


def connect(real_data):
    return dmxlite.connect(sources={"Shop": real_data / "adventureworks"})


def targeted_mailing(real_data, holdout):
    """Structure TM, loaded, with the tree Buyers."""
    db = connect(real_data)
    db.executescript(f"""
        CREATE MINING STRUCTURE TM (CustomerKey LONG KEY, Age LONG DISCRETIZED,
          CommuteDistance TEXT DISCRETE, EnglishEducation TEXT DISCRETE,
          EnglishOccupation TEXT DISCRETE, Gender TEXT DISCRETE, HouseOwnerFlag TEXT DISCRETE,
          MaritalStatus TEXT DISCRETE, NumberCarsOwned LONG DISCRETE,
          NumberChildrenAtHome LONG DISCRETE, Region TEXT DISCRETE, TotalChildren LONG DISCRETE,
          YearlyIncome DOUBLE CONTINUOUS, BikeBuyer LONG DISCRETE) WITH HOLDOUT ({holdout});
        ALTER MINING STRUCTURE TM ADD MINING MODEL Buyers ({MAILING_COLUMNS} PREDICT)
          USING Microsoft_Decision_Trees;
        INSERT INTO TM ({MAILING_COLUMNS})
          OPENQUERY(Shop, 'SELECT {MAILING_COLUMNS} FROM dbo.vTargetMail')""")
    return db
