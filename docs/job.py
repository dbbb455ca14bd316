"""Makes job.png, the README's picture. In a repository, after `add`, send it as an agent would:

    jq -Rs '{language: "python", cwd: "project", code: .}' docs/job.py |
      effector-serve call effector_script --timeout=120

It needs LibreOffice Calc and poppler.
"""

import os
import subprocess
from collections import Counter

import xlsxwriter
from PIL import Image, ImageOps

files, lines = Counter(), Counter()
for path in subprocess.check_output(["git", "ls-files", "-z"], text=True).split("\0"):
    if os.path.isfile(path) and "/" in path:
        folder = "/".join(path.split("/")[:-1][:2])
        files[folder] += 1
        lines[folder] += open(path, "rb").read().count(b"\n")
largest = lines.most_common(10)

os.chdir("/workspace")
with xlsxwriter.Workbook("code.xlsx") as book:
    sheet = book.add_worksheet("Code")

    def style(**more):
        return book.add_format({"font_name": "Arial", "valign": "vcenter", **more})

    sheet.write("A1", "The largest folders", style(bold=True, font_size=17))
    heading = {"bold": True, "font_color": "white", "bg_color": "#1F4E79"}
    sheet.write("A3", "Folder", style(**heading))
    sheet.write_row("B3", ["Files", "Lines", "Lines a file"], style(align="right", **heading))
    cell = style(bottom=1, bottom_color="#D9D9D9", num_format="#,##0")
    for row, (folder, count) in enumerate(largest, start=4):
        sheet.write_row(f"A{row}", [folder, files[folder], count], cell)
        sheet.write_formula(f"D{row}", f"=C{row}/B{row}", cell, "")

    chart = book.add_chart({"type": "bar"})
    chart.add_series({
        "categories": ["Code", 3, 0, len(largest) + 2, 0],
        "values": ["Code", 3, 2, len(largest) + 2, 2],
        "fill": {"color": "#2E75B6"},
        "gap": 45,
    })
    chart.set_y_axis({"reverse": True})
    chart.set_x_axis({"major_gridlines": {"visible": True, "line": {"color": "#E7E7E7"}}})
    chart.set_legend({"none": True})
    chart.set_chartarea({"border": {"none": True}})
    chart.set_size({"width": 520, "height": 325})
    sheet.insert_chart("E3", chart, {"x_offset": 24})
    sheet.set_default_row(22)
    sheet.set_column("A:A", 17)
    sheet.set_column("B:D", 12)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 1)

subprocess.run(["soffice", "--headless", "--convert-to", "pdf", "code.xlsx"], check=True)
subprocess.run(["pdftoppm", "-png", "-r", "150", "-singlefile", "code.pdf", "job"], check=True)
page = Image.open("job.png")
ImageOps.expand(page.crop(ImageOps.invert(page).getbbox()), 30, "white").save("job.png")
