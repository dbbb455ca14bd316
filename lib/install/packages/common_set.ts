/**
 * What `common-packages` installs: what hosted code sandboxes have, and what
 * public document skills use. Each has wheels, and none needs a compiler.
 * The bounds keep the major versions that public skills are written for.
 */
export const COMMON_SET: readonly string[] = [
  // Data
  "numpy pandas<3 pyarrow polars duckdb numexpr xarray h5py netcdf4 sqlalchemy",
  "geopandas shapely pyproj mapclassify",
  // Statistics and mathematics
  "scipy statsmodels scikit-learn sympy mpmath networkx joblib pulp<4",
  // Plots
  "matplotlib seaborn plotly kaleido altair vl-convert-python wordcloud graphviz",
  // Images and media
  "pillow opencv-python-headless<5 scikit-image imageio",
  "pytesseract cairosvg qrcode soundfile",
  // PDF
  "pypdf[crypto] pypdf2 pdfplumber pdfminer-six pymupdf pypdfium2 pikepdf",
  "pdf2image img2pdf reportlab fpdf2 pdfkit tabula-py camelot-py pycryptodome",
  // Office files
  "openpyxl xlsxwriter xlrd xlwt pyxlsb python-calamine fastexcel python-docx docxtpl",
  "docx2txt python-pptx markitdown[docx,pdf,pptx,xlsx] striprtf",
  // Parsing and text
  "lxml defusedxml beautifulsoup4 html5lib markdown pyyaml toml xmltodict jsonschema",
  "pydantic jinja2 tabulate chardet regex rapidfuzz thefuzz unidecode nltk",
  "python-dateutil pytz tzdata python-dotenv",
  // What scripts take for granted. pip answers "already satisfied" offline.
  "requests httpx flask click rich tqdm psutil pytest pip setuptools",
  // JavaScript
  "npm:docx npm:pptxgenjs npm:pdf-lib npm:pdfjs-dist npm:exceljs npm:mammoth",
  "npm:jszip npm:sharp npm:react npm:react-dom npm:react-icons npm:playwright",
  "npm:marked npm:js-yaml npm:papaparse npm:d3 npm:jsdom npm:tsx",
].flatMap((line) => line.split(" "));
