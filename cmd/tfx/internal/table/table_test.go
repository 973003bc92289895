package table

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tfx/tfx/tensor"
)

// parse reads text with flags such as "--lines 2- --empty 0".
func parse(text, flags string) (*Table, error) {
	var o Options
	for pair := range slices.Chunk(strings.Fields(flags), 2) {
		var err error
		if i := slices.IndexFunc(Flags, func(f Flag) bool { return "--"+f.Name == pair[0] }); i >= 0 {
			err = Flags[i].Set(&o, pair[1])
		} else {
			o.DType, err = tensor.ParseDType(pair[1])
		}
		if err != nil {
			return nil, err
		}
	}
	return Parse([]byte(text), o)
}

// spell returns a matrix with semicolons between its rows.
func spell(m *tensor.Tensor) string {
	rows := make([]string, m.Dim(0))
	for r := range rows {
		cells := make([]any, m.Dim(1))
		for c := range cells {
			cells[c], _ = m.At(r, c)
		}
		rows[r] = strings.Trim(fmt.Sprint(cells), "[]")
	}
	return strings.Join(rows, "; ")
}

// forms has, for each matrix, texts that mean it and nothing else.
var forms = map[string][]string{
	"1.5 -2 3000; 4 0.25 6": {
		// numpy.savetxt
		"1.500000000000000000e+00 -2.000000000000000000e+00 3.000000000000000000e+03\n4.000000000000000000e+00 2.500000000000000000e-01 6.000000000000000000e+00\n",
		"# a b c\n# 7 8 9\n1.5, -2, 3000\n4, 0.25, 6\n# end 4\n",
		"      1.50     -2.00   3000.00\n      4.00      0.25      6.00 # last\n",
		"% x y z\n1.5 -2 3000\n4 .25 6.\n",
		// MATLAB
		"% run 3\n% 7 8\n1.5 -2 3000\n%1 2 3\n4 .25 6\n",
		"   1.5000000e+00\t  -2.0000000e+00\t   3.0000000e+03\t\n   4.0000000e+00\t   2.5000000e-01\t   6.0000000e+00\t\n",
		// R
		"\"V1\" \"V2\" \"V3\"\n\"8\" 1.5 -2 3000\n\"3\" 4 0.25 6\n",
		"\"\";\"V1\";\"V2\";\"V3\"\n\"1\";1,5;-2;3000\n\"2\";4;0,25;6\n",
		"\"8\" 1.5 -2 3000\n\"3\" 4 0.25 6\n",
		"...1,x,y,z\n1,1.5,-2,3000\n2,4,0.25,6\n",
		// pandas
		",Unnamed: 0,0,1,2\n0,0,1.5,-2,3000\n1,1,4,0.25,6\n",
		",Unnamed: 0.1,Unnamed: 0,x,y,z\n0,0,7,1.5,-2,3000\n1,1,3,4,0.25,6\n",
		"Unnamed: 0,0,1,2\nup,1.5,-2,3000\ndown,4,0.25,6\n",
		",1,2,3\n1,1.5,-2,3000\n2,4,0.25,6\n",
		"state,0,1,2\n0,1.5,-2,3000\n1,4,0.25,6\n",
		"A,B,1,2,3\n0,5,1.5,-2,3000\n0,7,4,0.25,6\n",
		",a,a,b\n,0,1,0\nstate,,,\n7,1.5,-2,3000\n3,4,0.25,6\n",
		",a,a,b\n,0,1,2\n0,1.5,-2,3000\n1,4,0.25,6\n",
		",0,1,2\n0,1.5,-2.0,3000.0\n1,4.0,0.25,6.0\n",
		",x,y,z\n7,1.5,-2.0,3000.0\n3,4.0,0.25,6.0\n",
		"x,y,z\n1.5,-2.0,3000.0\n4.0,0.25,6.0\n",
		";0;1;2\n0;1,5;-2,0;3000,0\n1;4,0;0,25;6,0\n",
		`"","x","y","z"` + "\r\n" + `"a","1.5","-2.0","3000.0"` + "\r\n" + `"b","4.0","0.25","6.0"` + "\r\n",
		"day,x,y,z\n2024-01-30,1.5,-2.0,3000.0\n2024-01-31,4.0,0.25,6.0\n",
		",,x,y,z\na,0,1.5,-2.0,3000.0\na,1,4.0,0.25,6.0\n",
		"     0     1       2\n0  1.5 -2.00  3000.0\n1  4.0  0.25     6.0\n",
		"name\tx\ty\tz\nrun 7\t1.5\t-2\t3000\nrun 9\t4\t0.25\t6\n",
		// Spreadsheets
		"group,x,y,z\na,1.5,-2,3000\n,4,0.25,6\n",
		"Jan 2020\t1.5\t-2\t3000\nFeb 2020\t4\t0.25\t6\n",
		"Prices,,\r\n,,\r\nx,y,z\r\n1.5,-2,\"3,000\"\r\n\r\n4,0.25,6\r\n,,\r\n",
		"sep=;\nx;y;z\n1,5;−2;3.000\n4;0,25;6\n",
		"1,5\t-2\t3\u00a0000\n4\t0,25\t6",
		"1.5;-2;3'000;\n4;0.25;6;\n",
		",,,\n,1.5,-2,3000\n,4,0.25,6\n",
		"\"two\nlines\",b,c\n1.5,-2,3E+03\n4,0.25,6\n",
		"1.5,-2,3000\r4,0.25,6\r",
		"\"Results, 2024\"\n1.5,-2,3000\n4,0.25,6\n",
		// Typed, and from other programs
		"Table 1\nx y z\n1.5 -2 3000\n4 0.25 6\n",
		"Run 5 of the test\n1.5\t -2 3000\n\n4 0.25\t6\n",
		"1.5D0 -2D0 3D3\n4D0 2.5D-1 6D0\n\x1a",
		"1.5|-2|3000\n4|0.25|6\n",
	},
	"(1+2i) (-0.5-3i); (4+0i) (0+1e-09i)": {
		" (1.0e+00+2.0e+00j)  (-5.0e-01-3.0e+00j)\n (4.0e+00+0.0e+00j)  (0.0e+00+1.0e-09j)\n",
		" (   1.0+   2.0j)  (  -0.5+  -3.0j)\n (   4.0+   0.0j)  (   0.0+ 1e-09j)\n",
		",0,1\n0,(1+2j),(-0.5-3j)\n1,(4+0j),1e-09j\n",
		"   1.0 + 2.0i  -0.5 - 3.0i\n   4.0 + 0.0i   0.0 + 1.0e-09i\n",
		"1 +  2i  -0.5 -  3i\n4+ 0i 0+ 1e-9i",
		"1.0f0 + 2.0f0im\t-0.5f0 - 3.0f0im\n4.0f0 + 0.0f0im\t0.0f0 + 1.0f-9im\n",
		"1+2i;-0,5-3i\n4;1E-09i\n",
		"1.0 + 2.0im,-0.5 - 3.0im\n4.0 + 0.0im,0.0 + 1.0e-9im\n",
	},
	"1.5; 2500.25; -3": {
		"1.5\n2500.25\n-3\n", "x\n1.5\n\n2500.25\n-3", ",0\n0,1.5\n1,2500.25\n2,-3.0\n", "\"1,5\"\n\"2500,25\"\n-3\n", "1,5;\n2.500,25;\n-3;\n",
	},
	"NaN +Inf; -Inf 1": {"nan inf\n-inf 1\n", "NaN,Infinity\n-Inf,1\n", "-nan(ind) inf\n-∞ 1\n"},
	"1 0; 0 1":         {"1,0\n0,1\n", "a,b\nTrue,False\nFALSE,TRUE\n"},
	"1 2 3; 4 5 6":     {"1,2,3\n4,5,6\n", "1 2 3\n4 5 6", "run 7, 1, 2, 3\nrun 9, 4, 5, 6\n"},
	"1 2 3; -1 -2 -3":  {"1,2,3\n-1,-2,-3\n"},
	"10; 20": {
		"name,x\nSample 1,10\nSample 2,20\n", "month,x\nJan 2020,10\nFeb 2020,20\n", "Table 1\nname,x\nSample 1,10\nB,20\n",
		"day,x\n1 Jan 2020,10\n2 Jan 2020,20\n", "T 300 K,10\nT 400 K,20\n", "T 300 K;10\nT 400 K;20\n", "T 300 K\t10\nT 400 K\t20\n",
		"10\n#old\n# NOTE\n#15\n20\n", "#dt,0.1\n10\n20\n", "\tE 1\na\t10\nb\t20\n",
	},
	"120 200.5; 250 300.25": {
		"name,x,y\nSample 1,120,200.5\nSample 2,250,300.25\n", "\"A\" 120,0 200,5\n\"B\" 250,0 300,25\n", "120,0 200,5\n250,0 300,25\n",
		"#x,y\n120,200.5\n#130,7\n#1.5,7\n250,300.25\n", "#dt,0.1\nx,y\n120,200.5 #ok\n250,300.25\n",
	},
	"5 2; 3 14":   {"5,2\n3,14\n"},
	"1 2; 3 4":    {"1,2\n3,4\n"},
	"1 10; 2 20":  {"1,10\n2,20\n", "name,n,x\nRun #1,1,10\nApt 1 #2,2,20\n"},
	"1.125 2.375": {"1.125,2.375", "1.125 2.375"},
}

func TestFormsGiveTheCleanResult(t *testing.T) {
	for want, texts := range forms {
		for _, text := range texts {
			if got, err := parse(text, ""); err != nil {
				t.Errorf("%q: %v", text, err)
			} else if spell(got.Matrix) != want {
				t.Errorf("%q gave %s, want %s", text, spell(got.Matrix), want)
			}
		}
	}
}

// doubts are texts with two readings, and the matrix that each suggested flag gives.
var doubts = []struct {
	text, cause string
	readings    map[string]string
}{
	{"0,1\n2.5,3\n", "counts from 0", map[string]string{"--lines 2-": "2.5 3", "--lines 1-": "0 1; 2.5 3"}},
	{"0\n2.5\n3.5\n", "counts from 0", map[string]string{"--lines 2-": "2.5; 3.5", "--lines 1-": "0; 2.5; 3.5"}},
	{"2023,2024\n5,6\n", "years", map[string]string{"--lines 2-": "5 6"}},
	{"10,20,30\n1.5,2.5,3.5\n", "rising whole numbers", map[string]string{"--lines 2-": "1.5 2.5 3.5"}},
	{",a,a\n,0.5,1\n0,1.5,2\n1,3,4\n", "second line of the header", map[string]string{"--lines 3-": "1.5 2; 3 4"}},
	{"a,a\n0,1\n1.5,2\n", "second line of the header", map[string]string{"--lines 3-": "1.5 2", "--lines 2-": "0 1; 1.5 2"}},
	{"0,1.5\n1,2.5\n", "as the index", map[string]string{"--columns 2-": "1.5; 2.5", "--columns 1-": "0 1.5; 1 2.5"}},
	{"0,1.5,2.5\n", "as the index", map[string]string{"--columns 2-": "1.5 2.5"}},
	{"a,0,1.5\na,1,2.5\n", "as the index", map[string]string{"--columns 3-": "1.5; 2.5"}},
	{`"","X","a"` + "\n" + `"1",1,7` + "\n" + `"2",2,5`, `named "X"`, map[string]string{"--columns 3-": "7; 5", "--columns 2-": "1 7; 2 5"}},
	{",index,a\n0,0,1.5\n1,1,2.5\n", `named "index"`, map[string]string{"--columns 3-": "1.5; 2.5"}},
	{"id,x\n7,45\n3,54\n", `named "id"`, map[string]string{"--columns 2-": "45; 54", "--columns 1-": "7 45; 3 54"}},
	{",state,x\n0,0,29\n1,1,48\n", "counts from 0", map[string]string{"--columns 3-": "29; 48"}},
	{"      x\nsite   \n7    45\n3    54", "no name", map[string]string{"--columns 2-": "45; 54"}},
	{"a,1\nb,4\nMean,2.5\n", `"Mean" may name a total`, map[string]string{"--lines 1-2": "1; 4"}},
	{"k,a,b,All\nu,1,4,2.5\n", `"All", may be a total`, map[string]string{"--columns 2-3": "1 4"}},
	{"state,a,b\n0,.5,.2\n1,.1,.9\n", "as the index", map[string]string{"--columns 2-": "0.5 0.2; 0.1 0.9"}},
	{"state,0,1\nup,.5,.2\ndown,.1,.9\n", "counts from 0", map[string]string{"--lines 2-": "0.5 0.2; 0.1 0.9", "--lines 1-": "0 1; 0.5 0.2; 0.1 0.9"}},
	{"T,0.1,0.2\n4,.5,.2\n8,.1,.9\n", "header over an index", map[string]string{"--columns 2-": "0.5 0.2; 0.1 0.9"}},
	{"Table 1\n7 2\n3 4\n", "header over an index", map[string]string{"--columns 1-": "7 2; 3 4"}},
	{"i,0\n0,1\n", "imaginary unit", map[string]string{"--lines 1-": "(0+1i) (0+0i); (0+0i) (1+0i)", "--lines 2-": "1"}},
	{"0,125\n0,375\n0,5\n", "may be one number", map[string]string{"--decimal comma": "0.125; 0.375; 0.5", "--delimiter comma": "0 125; 0 375; 0 5"}},
	{"0,5\n0,7\n", "may be one number", map[string]string{"--decimal comma": "0.5; 0.7"}},
	{"3,1416\n-2,50\n", "may be one number", map[string]string{"--decimal comma": "3.1416; -2.5"}},
	{"1.234,5\n2.345,5\n", "may be one number", map[string]string{"--decimal comma": "1234.5; 2345.5"}},
	{"1,234,567\n", "may be one number", map[string]string{"--delimiter none --decimal point": "1.234567e+06"}},
	{"A 120,0 200,5\n", "a name with a number", map[string]string{"--delimiter space": "120 200.5"}},
	{"name,x\n% change,2\nb,3\n", "comment or a row", map[string]string{"--comments none": "2; 3", "--comments hash": "3"}},
	{"a,.33\nb,.33\nc,.33\nYhteensä,1.00\n", "sum of those above", map[string]string{"--lines 1-3": "0.33; 0.33; 0.33"}},
	{" x y\n7 1.5 2\n3 3 4\n", "no name", map[string]string{"--columns 2-": "1.5 2; 3 4"}},
	{",x,y\n0.1,1,2\n0.2,3,4\n", "header over an index", map[string]string{"--columns 2-": "1 2; 3 4", "--columns 1-": "0.1 1 2; 0.2 3 4"}},
	{"x,y\n7,1,2\n3,3,4\n", "no name", map[string]string{"--columns 2-": "1 2; 3 4"}},
	{"Results, 2024\n7,1,2\n3,3,4\n", "no name", map[string]string{"--columns 1-": "7 1 2; 3 3 4"}},
	{",5,7\n1,2,3\n", "no value", map[string]string{"--empty 0": "0 5 7; 1 2 3"}},
	{"1.234;5\n", "thousands", map[string]string{"--decimal point": "1.234 5", "--decimal comma": "1234 5"}},
	{"1,234\t5\n", "thousands", map[string]string{"--decimal point": "1234 5", "--decimal comma": "1.234 5"}},
	{"x\n1,250\n2,500\n", "may be one number", map[string]string{"--decimal comma": "1.25; 2.5", "--delimiter none --decimal point": "1250; 2500"}},
	{"1,05\n2,5\n", "leading zero", map[string]string{"--decimal comma": "1.05; 2.5", "--delimiter comma": "1 5; 2 5"}},
	{"2,5\n-0,5\n", "may be one number", map[string]string{"--decimal comma": "2.5; -0.5"}},
	{"1,5\n2\n", "ends at column 1", map[string]string{"--decimal comma": "1.5; 2"}},
	{"1 +2j\n", "may belong", map[string]string{"--delimiter space": "(1+0i) (0+2i)"}},
	{"1.5,\n,2\n", "no value", map[string]string{"--empty 0": "1.5 0; 0 2", "--empty nan": "1.5 NaN; NaN 2"}},
	{"x,y\n1.5,\n2,\n", "no value", map[string]string{"--empty nan": "1.5 NaN; 2 NaN"}},
	{"x\n1.5\n\"\"\n2\n", "no value", map[string]string{"--empty nan": "1.5; NaN; 2"}},
	{"1.5,NA\n", "no value", map[string]string{"--empty 0": "1.5 0"}},
	{"a,1.5\nb,2\nTotal,3.5\n", "may name a total", map[string]string{"--lines 1-2": "1.5; 2", "--lines 1-3": "1.5; 2; 3.5"}},
	{"x,y,sum\n1.5,2,3.5\n", "total of those before", map[string]string{"--columns 1-2": "1.5 2"}},
	{"1.5,2\n3,4\nSource: us\n", "footer", map[string]string{"--lines 1-2": "1.5 2; 3 4"}},
	{"x,y,note\n1.5,2,ok\n3,4,ok\n", "not a plain number", map[string]string{"--columns 1-2": "1.5 2; 3 4"}},
	{"A 1,5\nB 2,5\n", "a name with a number", map[string]string{"--delimiter comma": "5; 5", "--delimiter space": "1.5; 2.5"}},
	{"T,x\n300 K,10\n400 K,20\n", "not a plain number", map[string]string{"--columns 2-": "10; 20"}},
	{"2020 Q1,15\n2020 Q2,25\n", "not a plain number", map[string]string{"--columns 2-": "15; 25"}},
	{"name,x\nred,2\n#ff0000,1.5\n", "line 3 may be a comment", map[string]string{"--comments none": "2; 1.5", "--comments hash": "2"}},
	{"#1,2\nc,7\n", "line 1 may be a comment", map[string]string{"--comments hash": "7"}},
	{"#A,2\n#B,7\n", "outside comments", map[string]string{"--comments none": "2; 7"}},
	{"1,5;2\n#GETTING_DATA;3\n", "line 2 may be a comment", map[string]string{"--comments hash": "1.5 2"}},
	{"1.5\n####\n", "line 2 may be a comment", map[string]string{"--comments hash": "1.5"}},
	{"1.5\n#Н/Д\n2\n", "line 2 may be a comment", map[string]string{"--comments hash": "1.5; 2"}},
	{"a b c\n1.5  2.5\n3.5 4.5 \n", "3 names over 2", map[string]string{"--lines 2-": "1.5 2.5; 3.5 4.5"}},
	{"9007199254740993\n", "more digits", map[string]string{"--dtype int64": "9007199254740993", "--dtype float64": "9.007199254740992e+15"}},
}

func TestDoubtsNameTheFlagsThatSettleThem(t *testing.T) {
	for _, d := range doubts {
		_, err := parse(d.text, "")
		if err == nil || !strings.Contains(err.Error(), d.cause) {
			t.Errorf("%q: got %v, want %q", d.text, err, d.cause)
			continue
		}
		for flags, want := range d.readings {
			if !strings.Contains(err.Error(), flags+" ") && !strings.HasSuffix(err.Error(), flags) {
				t.Errorf("%q: %q lacks %s", d.text, err, flags)
			}
			if got, err := parse(d.text, flags); err != nil {
				t.Errorf("%q with %s: %v", d.text, flags, err)
			} else if spell(got.Matrix) != want {
				t.Errorf("%q with %s gave %s, want %s", d.text, flags, spell(got.Matrix), want)
			}
		}
	}
}

func TestFaultsAreNamed(t *testing.T) {
	for _, c := range [][3]string{
		{"# nothing\n\n", "", "no numbers"},
		{"1,2\n3\n4,5\n", "", "line 2 ends at column 1, and the table at column 2"},
		{"1.5;2,5\n", "", "write all numbers in one way"},
		{"1,2\n3,5%\n", "", "line 2, column 2.*not a plain number"},
		{"1,2\n#DIV/0!,3\n", "", "line 2 may be a comment"},
		{"1,#N/D\n2,#¡VALOR!\n", "", "line 1.*not a plain number"},
		{"#ЗНАЧ!\n1\n", "", "line 1 may be a comment"},
		{"1\n#\xdcBERLAUF!\n", "", "line 2 may be a comment"},
		{"1,$2\n", "", "not a plain number"},
		{"1,(2)\n", "", "not a plain number"},
		{"1;5-\n", "", "not a plain number"},
		{"1.#INF 2\n", "", "not a plain number"},
		{"A =\n   1.0e+03 *\n   1.5   2.5\n", "", "line 2.*not a plain number"},
		{"      x   y\nA B        \na 0  29  30\n  1  48  -1\n", "", "line 3, column 1"},
		{"x,y,z\n1.5,2\n", "", "3 names over 2"},
		{"n,x\na,\nb,2\n", "", "line 2.*--empty"},
		{"%%MatrixMarket matrix coordinate real general\n2 2 1\n1 1 5.0\n", "", "Matrix Market"},
		{"1,0x10\n", "", "not a plain number"},
		{"[[1 2]\n [3 4]]\n", "", "not a plain number"},
		{"1,1e999\n", "", "out of the range"},
		{"1,\"2\n3,4\n", "", "line 1: .*quote"},
		{"1\x002\x00", "", "byte order mark"},
		{"1.5\n", "--dtype int64", "not a value of int64"},
		{"3000000000\n", "--dtype int32", "not a value of int32"},
		{"1\n2\n", "--lines 1-3", "the file before that"},
		{"1,2\n", "--columns 3-", "ends at column 2"},
		{"1,2\n", "--columns 1-9223372036854775807", "ends at column 2"},
		{"1,2\n", "--lines 1-9223372036854775807", "the file before that"},
		{"1\n", "--lines 2", "want a range"},
		{strings.Repeat("title\n", maxHeading+1) + "1\n", "", "give --lines"},
		{"1\n" + strings.Repeat("1", maxNumber+1), "", "not a plain number"},
		{"1,2\n\"" + strings.Repeat(strings.Repeat(",", 1000)+"\n", maxCells/900), "", "line 2: a quote"},
		{strings.Repeat(",", maxCells+8192), "--delimiter comma", "over the limit"},
	} {
		if _, err := parse(c[0], c[1]); err == nil || !regexp.MustCompile(c[2]).MatchString(err.Error()) {
			t.Errorf("%.40q %s: got %v, want %q", c[0], c[1], err, c[2])
		}
	}
}

func TestWhatIsLeftOutIsNoted(t *testing.T) {
	for text, want := range map[string]string{
		"# a comment\n1,2.5\n\n3,4\n": "",
		"12,5\n13,7\n":                "--decimal comma",
		"1,0\n0,1\n":                  "",
		"mass,x\n7,1.5\n3,2.5\n":      "column 1 alone has whole numbers",
		"Title\n,x\n0,1.5\n":          "heading on lines 1 to 2.*index in column 1",
		"1,2,3\n7,0,5\n":              "line 1 counts from 1.*--lines 2-",
		"sample,x\n1,7\n2,5\n":        "column 1 counts from 1.*--columns 2-",
		"1 3\n2 4\n":                  "",
		"1.5,2\n,\n3,4\n":             "rows of empty cells",
		"1.5,2,\n3,4,\n":              "empty columns",
		"1.234\n2.345\n":              "--decimal comma",
		"1.5,2\n3,4\n5,7\n9.5,13\n":   "line 4 is the sum",
	} {
		got, err := parse(text, "")
		if err != nil {
			t.Fatal(text, err)
		}
		if notes := strings.Join(got.Notes, "; "); (want == "") != (notes == "") || !regexp.MustCompile(want).MatchString(notes) {
			t.Errorf("%q: got %q, want %q", text, notes, want)
		}
	}
}

func TestDelimiterIsFoundUnderALongHeader(t *testing.T) {
	const width = 20000
	got, err := parse(strings.Repeat(`"a name";`, width-1)+"z\n"+strings.Repeat("1,5;", width-1)+"2\n", "")
	if err != nil || got.Matrix.Dim(1) != width {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestShapeFollowsTheExpression(t *testing.T) {
	for _, c := range []struct {
		text   string
		axes   int
		orMore bool
		want   string
	}{
		{"5", 0, false, "[]"}, {"5", 1, false, "[1]"}, {"5", 2, false, "[1 1]"},
		{"5 6", 1, false, "[2]"}, {"5\n6", 1, false, "[2]"}, {"5 6", 2, false, "[1 2]"}, {"5\n6", 2, false, "[2 1]"},
		{"5\n6", 0, true, "[2]"}, {"5 6\n7 8", 1, true, "[2 2]"},
		{"5 6", 0, false, "wants a scalar"}, {"5 6\n7 8", 1, false, "--columns 2-2"}, {"5,6\n7,8", 1, false, "--decimal comma"},
		{"5,6\n7,8", 0, true, "--decimal comma"}, {"5,6\n7,8", 2, true, "[2 2]"}, {"5,6\n7,8.5", 0, true, "[2 2]"},
		{"1 234,5\n2 345,5", 1, false, "--delimiter none"}, {"5 6", 3, false, "at most 2 axes"},
	} {
		table, err := parse(c.text, "")
		if err != nil {
			t.Fatal(err)
		}
		shaped, err := table.Shaped(c.axes, c.orMore)
		if got := fmt.Sprint(shaped.Shape(), err); !strings.Contains(got, c.want) || (err == nil) != (c.want[0] == '[') {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
