#!/usr/bin/awk -f
# English rows to title, day and views. The day is in the file's name.
BEGIN {
    file = ENVIRON["map_input_file"]
    day = substr(file, index(file, "pagecounts-") + 11, 8)
}
/^en / { print $2 "\t" day "\t" $3 }
