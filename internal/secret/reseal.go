package secret

import (
	"encoding/json"
	"reflect"
)

// Reseal returns a copy of a value that can be stored as JSON, in which another key has sealed every secret.
func Reseal[T any](value T, from, to *Key) (resealed T, err error) {
	text, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(text, &resealed)
	}
	if err != nil {
		return resealed, err
	}
	secrets := Opener{Key: from}
	replaceSealed(reflect.ValueOf(&resealed).Elem(), func(s Sealed) Sealed { return to.Seal(secrets.Open(s)) })
	return resealed, secrets.Err
}

func replaceSealed(v reflect.Value, replace func(Sealed) Sealed) {
	switch {
	case !v.CanSet():
	case v.Type() == reflect.TypeFor[Sealed]():
		v.SetString(string(replace(Sealed(v.String()))))
	case v.Kind() == reflect.Pointer:
		replaceSealed(v.Elem(), replace)
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			replaceSealed(field, replace)
		}
	case v.Kind() == reflect.Slice:
		for _, item := range v.Seq2() {
			replaceSealed(item, replace)
		}
	case v.Kind() == reflect.Map:
		for key, stored := range v.Seq2() {
			item := reflect.New(stored.Type()).Elem()
			item.Set(stored)
			replaceSealed(item, replace)
			v.SetMapIndex(key, item)
		}
	}
}
