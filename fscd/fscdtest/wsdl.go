package fscdtest

import (
	_ "embed"
	"html"
	"maps"
	"net/http"
	"slices"
	"strings"
	"text/template"
)

//go:embed service.wsdl.tmpl
var wsdlText string

type wsdlField struct {
	Name   string
	Length int
	Date   bool
}

func (g *Gateway) serveWSDL(w http.ResponseWriter, r *http.Request) {
	wsdl, err := template.New("wsdl").Funcs(template.FuncMap{"list": strings.Fields}).Parse(wsdlText)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	siteFields := g.currentOptions().SiteFields
	describe := func(rules *structure) (fields []wsdlField) {
		for _, field := range rules.columns {
			fields = append(fields, wsdlField{field.name, field.length, field.format == date})
		}
		for _, name := range slices.Sorted(maps.Keys(siteFields)) {
			fields = append(fields, wsdlField{Name: strings.ReplaceAll(name, "/", "_-"), Length: siteFields[name]})
		}
		return fields
	}
	w.Header().Set("Content-Type", "text/xml; charset=utf-8")
	_ = wsdl.Execute(w, struct {
		Location   string
		Functions  []string
		Structures map[string][]wsdlField
	}{
		Location:   html.EscapeString("http://" + r.Host + r.URL.EscapedPath()),
		Functions:  slices.Sorted(maps.Keys(soapFunctions)),
		Structures: map[string][]wsdlField{"SVVSCPOS_B": describe(itemRules), "ZINSOBJECT": describe(objectRules)},
	})
}
