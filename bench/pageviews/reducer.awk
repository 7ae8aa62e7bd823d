#!/usr/bin/awk -f
# The total of each title that has at least 1000 views.
BEGIN { FS = "\t" }
$1 != title {
    if (total >= 1000) print title "\t" total
    title = $1 ""
    total = 0
}
{ total += $3 }
END { if (total >= 1000) print title "\t" total }
