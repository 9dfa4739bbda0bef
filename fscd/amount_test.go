package fscd_test

import (
	"math/big"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fscd-adapter/fscd-adapter/fscd"
)

func TestAmountGetsItsCurrencysDecimals(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{
		{"-120.5", "EUR", "-120.50"}, {"120.500", "EUR", "120.50"}, {"0.07", "EUR", "0.07"}, {"-0.0", "EUR", "0.00"},
		{"+007", "EUR", "7.00"}, {"1E+2", "EUR", "100.00"}, {"125e-2", "EUR", "1.25"}, {"99999999999.99", "EUR", "99999999999.99"},
		{"1200.00", "JPY", "1200"}, {"9999999999999", "JPY", "9999999999999"}, {"-0.005", "KWD", "-0.005"}, {"5", "IDR", "5.00"},
	} {
		amount, err := fscd.ParseAmount(c[0], fscd.Currency(c[1]))
		require.NoError(t, err)
		require.Equal(t, c[2], amount.String())
	}
}

func TestAmountIsNeverRoundedOrGuessed(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{
		{"0.005", "EUR", "too many decimals, EUR has 2"}, {"1200.5", "JPY", "JPY has 0"}, {"1e-3", "EUR", "too many decimals"},
		{"100000000000", "EUR", "has 14 digits"}, {"1e30000", "EUR", "FS-CD stores 13"}, {"1", "eur", "ISO 4217"},
	} {
		_, err := fscd.ParseAmount(c[0], fscd.Currency(c[1]))
		require.ErrorContains(t, err, c[2])
	}
	for _, text := range []string{"", "-", "1,50", "1.", ".5", " 1", "1 000", "120.50-", "--1", "-+1", "NaN", "1e", "1e999999", "0x10", "１"} {
		_, err := fscd.ParseAmount(text, "EUR")
		require.ErrorContains(t, err, "not a decimal number", "%q", text)
	}
}

func TestAmountAgreesWithRationalArithmetic(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`-?[0-9]{1,14}(\.[0-9]{1,3}0{0,3})?(e-?[0-4])?`).Draw(t, "text")
		currency := rapid.SampledFrom([]fscd.Currency{"EUR", "JPY", "KWD"}).Draw(t, "currency")
		exact, _ := new(big.Rat).SetString(text)
		minor := new(big.Rat).Mul(exact, big.NewRat(map[fscd.Currency]int64{"EUR": 100, "JPY": 1, "KWD": 1000}[currency], 1))

		amount, err := fscd.ParseAmount(text, currency)
		if !minor.IsInt() || minor.Num().CmpAbs(big.NewInt(1e13)) >= 0 {
			require.Error(t, err)
			return
		}
		require.NoError(t, err)
		require.Equal(t, exact.FloatString(currency.Decimals()), amount.String())
	})
}
