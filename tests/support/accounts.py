"""The counts of samples that the agent logs as it stops."""

import re
from collections import namedtuple


class Account(namedtuple("Account", "taken dropped stored profiles unstored")):
    def balances(self):
        return self.taken == self.stored + self.unstored + self.dropped


def account_in(log):
    samples = re.search(r"(\d+) samples taken: .*?(\d+) dropped", log)
    store = re.search(r"(\d+) samples stored in (\d+) profiles; (\d+) samples could not be stored", log)
    assert samples and store, log
    return Account(*map(int, samples.groups() + store.groups()))
