"""Build a built-in model: python -m hopcli.training reader|numbers MODEL.npz"""

import sys

import hopcli
from hopcli.api.reader import ReaderModel
lazy from hopcli.training.descent import train_number_model
lazy from hopcli.training.digits.descent import train_reader

USAGE = "Usage: python -m hopcli.training reader|numbers MODEL.npz"

if __name__ == "__main__":
    try:
        match sys.argv[1:]:
            case ["numbers", path]:
                train_number_model().save(path)
            case ["reader", path]:
                ReaderModel.from_network(train_reader().export_network()).save(path)
            case _:
                sys.exit(USAGE)
    except hopcli.HopcliError as error:
        sys.exit(f"Error: {error}")
