package fscd_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/fscd"
)

func TestFieldsGiveValuesTheirNormalForm(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{
		{"GPART", "5132847", "0005132847"}, {"VTREF", "P100011", "P100011"}, {"VTREF", "42", "00000000000000000042"},
		{"POSNR", "7", "7"}, {"EMGPA", "", ""}, {"FAEDN", "2028-02-29", "2028-02-29"}, {"FAEDN", "20270131", "2027-01-31"},
		{"PMEND_TIME", "23:59:59", "235959"}, {"AMOUNT_TOTAL", "-3.5", "-3.50"}, {"SKTPZ", "+2.5", "2.5"},
		{"SGTXT", strings.Repeat("ä", 50), strings.Repeat("ä", 50)}, {"SGTXT", `<a> & "b" `, `<a> & "b" `},
	} {
		value, err := fscd.ItemFields().Field(c[0]).Normalize(c[1], "EUR")
		require.NoError(t, err)
		require.Equal(t, c[2], value)
	}
}

func TestFieldsRefuseWhatSAPWouldCutOrMisread(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{
		{"GSFNR", "P23456789012345-1", `GSFNR "P23456789012345-1" has 17 characters, FS-CD allows 16`},
		{"GPART", "00000000001", "has 11 characters"}, {"GPART", "12 ", "blank"}, {"POSNR", " ", "blank"}, {"POSNR", "", "is empty"},
		{"SGTXT", strings.Repeat("a", 49) + "😀", "has 51 characters"},
		{"SGTXT", "a\nb", "U+000A"}, {"SGTXT", "a\x00", "U+0000"}, {"SGTXT", "\u0085", "U+0085"}, {"SGTXT", "\uffff", "U+FFFF"},
		{"SGTXT", "M\xfcller", "not UTF-8"},
		{"FAEDN", "2027-02-29", "not a date"}, {"FAEDN", "0000-01-01", "not a date"}, {"FAEDN", "31.01.2027", "not a date"},
		{"FAEDN", "2027-01-31T23:00:00Z", "not a date"}, {"FAEDN", "2027-1-1", "not a date"},
		{"PMEND_TIME", "246000", "not a time"}, {"PMEND_TIME", "120000.5", "not a time"},
		{"AMOUNT_TOTAL", "1.005", `AMOUNT_TOTAL "1.005" has too many decimals`}, {"SKTPZ", "2,5", "not a decimal"}, {"CURR", "EURO", "ISO 4217"},
	} {
		_, err := fscd.ItemFields().Field(c[0]).Normalize(c[1], "EUR")
		require.ErrorContains(t, err, c[2])
	}
}

func TestErrorAboutAHugeValueStaysShort(t *testing.T) {
	t.Parallel()
	_, err := fscd.ItemFields().Field("SGTXT").Normalize(strings.Repeat("x", 1<<20), "")
	require.ErrorContains(t, err, "has 1048576 characters")
	require.Less(t, len(err.Error()), 300)
}
