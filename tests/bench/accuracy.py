"""Print the accuracy tables of docs/measurements.md."""

import accuracy_datasets
import accuracy_recall
import accuracy_tours

if __name__ == "__main__":
    accuracy_recall.print_tables()
    accuracy_tours.print_tour_table()
    accuracy_datasets.print_tables()
